"""Lends a PostgreSQL server to a test in another language: lend_postgres.py SQL.

It runs the SQL, prints the port, the password and the authority's file as JSON, and stops when its input is closed.
"""

import json
import sys

from servers.postgres import PASSWORD, Postgres

server = Postgres()
try:
    server.start()
    server.sql(sys.argv[1])
    print(json.dumps({"port": server.port, "password": PASSWORD, "ca": server.certificate.ca.read_text()}), flush=True)
    sys.stdin.read()
finally:
    server.close()
