"""A real SMTP server, on loopback."""

import re
import socket
import time
from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller


class Mailbox:
    def __init__(self):
        self.letters = []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("unknown"):
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.letters.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        return "250 OK"

    def link_for(self, address):
        """From their next letter, which may still be on its way."""
        for _ in range(200):
            for letter in (one for one in self.letters if one[0] == [address]):
                self.letters.remove(letter)
                return re.search(r"http\S+", letter[1].get_content())[0]
            time.sleep(0.05)
        raise AssertionError(f"No mail came for {address}")

    def settings(self, *more):
        return "\n".join(
            [
                "[mail]",
                'host = "127.0.0.1"',
                f"port = {self.port}",
                'sender = "office@example.com"',
                *more,
                "",
            ]
        )


@contextmanager
def mail_server(**options):
    mailbox = Mailbox()
    with socket.create_server(("127.0.0.1", 0)) as free:
        mailbox.port = free.getsockname()[1]
    server = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, ready_timeout=30, **options)
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
