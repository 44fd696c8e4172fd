from tide_edge.cli.main import main

main()
