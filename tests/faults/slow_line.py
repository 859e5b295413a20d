"""A ProxyCommand that sends 100 kB a second."""

import os
import select
import socket
import sys
import time

with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as server:
    data = b"-"
    while data:
        if server in select.select([0, server], [], [])[0]:
            sys.stdout.buffer.write(data := server.recv(65536))
            sys.stdout.flush()
        else:
            server.sendall(data := os.read(0, 4096))
            time.sleep(len(data) / 100_000)
