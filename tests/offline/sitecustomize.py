"""With this folder on PYTHONPATH, Python notes each attempt to reach another host in the file $OUTSIDE_LOG."""

import os
import socket
import sys


def note(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments[1] if isinstance(arguments[0], socket.socket) else arguments
        if isinstance(address, tuple) and address[0] not in (
            None,
            "",
            "localhost",
            "127.0.0.1",
            "::1",
            socket.gethostname(),
        ):
            with open(os.environ["OUTSIDE_LOG"], "a") as log:
                print(sys.argv, event, address, file=log)


sys.addaudithook(note)
