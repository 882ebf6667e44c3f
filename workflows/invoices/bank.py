"""A small bank on this machine, which takes `POST /charges` and writes each charge to out/charges.jsonl.

It is careless on purpose. It ignores `Idempotency-Key`, so a request that is sent twice is charged twice, and it hangs
up on some requests, before or after it has charged them.
"""

import argparse
import itertools
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TOKEN = "Bearer example-token"
RECORD = Path(__file__).parent / "out" / "charges.jsonl"


class Bank(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, drop_every: int) -> None:
        super().__init__(("127.0.0.1", port), Teller)
        self.drop_every = drop_every
        self.numbers = itertools.count(1)
        self.lock = threading.Lock()


class Teller(BaseHTTPRequestHandler):
    server: Bank

    def do_POST(self) -> None:
        try:
            invoice = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError:
            return self.reply(400, {"error": "this is not JSON"})
        if self.headers.get("Authorization") != TOKEN:
            return self.reply(401, {"error": "the token is wrong"})
        if invoice["card"] != "valid":
            return self.reply(402, {"error": f"the card is {invoice['card']}"})
        with self.server.lock:
            number = next(self.server.numbers)
            drops, since_drop = divmod(number, self.server.drop_every)
            charge = {"charge": number, "id": invoice["id"], "cents": invoice["cents"]}
            if since_drop or drops % 2:
                with RECORD.open("a") as record:
                    print(json.dumps(charge), file=record)
        if since_drop:
            self.reply(201, charge)

    def reply(self, status: int, body: dict[str, object]) -> None:
        data = json.dumps(body).encode()
        try:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            pass

    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8737, help="0 takes any free port")
    parser.add_argument("--drop-every", type=int, default=5, metavar="N", help="hang up on one request in N")
    parser.add_argument("--until-eof", action="store_true", help="close when standard input does")
    options = parser.parse_args()
    RECORD.parent.mkdir(exist_ok=True)
    bank = Bank(options.port, options.drop_every)
    print(f"The bank is open at 127.0.0.1:{bank.server_port}", flush=True)
    if options.until_eof:
        threading.Thread(target=bank.serve_forever, daemon=True).start()
        sys.stdin.read()
    else:
        bank.serve_forever()


if __name__ == "__main__":
    main()
