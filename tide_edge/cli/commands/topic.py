"""tide-edge topic"""

from tide_edge.alerts.topics import PUBLIC_HOST, random_address
from tide_edge.cli.options import Topic
from tide_edge.cli.terminal import note


def main(_: Topic) -> None:
    print(address := random_address(), flush=True)
    name = address.partition("://")[2]
    note(f"Subscribe to {name} in ntfy's app, or open https://{PUBLIC_HOST}/{name}")
    note("Give the address to --notify, and keep it as you would a password")
