"""Push the frames of your own OpenCV loop.

python examples/opencv_loop.py video.mp4
"""

import sys

import cv2

from tide_edge import Session


def main(source: str) -> None:
    capture = cv2.VideoCapture(source)
    with Session() as session:
        while (read := capture.read())[0]:
            time = max(session.time, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            session.push(frame=read[1][..., ::-1], time=time)  # OpenCV gives BGR
        print(session.ask("What happened?").text)
    capture.release()


if __name__ == "__main__":
    main(sys.argv[1])
