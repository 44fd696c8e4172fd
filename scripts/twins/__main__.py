import argparse

from scripts import twins

parser = argparse.ArgumentParser(
    description=twins.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
)
parser.add_argument("name", choices=twins.BUILDERS)
print(twins.folder_of(parser.parse_args().name))
