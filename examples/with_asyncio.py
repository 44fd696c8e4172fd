"""Keep an event loop free while a stream is watched and an answer arrives.

python examples/with_asyncio.py video.mp4
"""

import asyncio
import sys
from collections import deque

from tide_edge import Session


async def print_answer(session: Session, question: str) -> None:
    pieces = await asyncio.to_thread(session.ask_stream, question)
    try:
        while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
            print(piece, end="", flush=True)
    finally:
        pieces.cancel()  # if this task is cancelled, so is the answer
        print()


async def main(source: str, seconds: float = 10) -> None:
    with await asyncio.to_thread(Session) as session:
        events = session.stream(source, end=seconds, realtime=True)
        watching = asyncio.create_task(asyncio.to_thread(deque, events, 0))
        await asyncio.sleep(seconds / 2)
        await print_answer(session, "What is happening now?")
        await watching


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
