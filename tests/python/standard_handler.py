"""Plays a merchant who verifies pushes with the Standard Webhooks library. It prints its URL.

standard_handler.py SECRET
"""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks.webhooks import Webhook, WebhookVerificationError


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            message = Webhook(sys.argv[1]).verify(body, dict(self.headers))
            self.send_response_only(204 if message["type"] == message["data"]["kind"] else 400)
        except WebhookVerificationError:
            self.send_response_only(401)
        self.end_headers()


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Endpoint)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
