"""Mail, through the SMTP server that the settings name."""

import re
from collections.abc import Sequence
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr

from msgspec import Struct

from builderhelp.api.settings import Secret
from builderhelp.site.settings import MailSettings

_TIMEOUT_SECONDS = 20
_MAILS_A_CONNECTION = 20  # servers close one that sends many
_ADDRESS = re.compile(r"[\w.+'-]+@[\w-]+(\.[\w-]+)+")


class Letter(Struct, frozen=True):
    to: str
    subject: str
    text: str


def is_address(name: str) -> bool:
    return _ADDRESS.fullmatch(name) is not None


async def send(settings: MailSettings, site_name: str, letters: Sequence[Letter]) -> dict[str, str]:
    """Gives the cause for each address whose letter the server did not take."""
    import aiosmtplib  # few sites send mail, and those seldom

    unsent = {letter.to: "" for letter in letters}
    try:
        for start in range(0, len(letters), _MAILS_A_CONNECTION):
            async with aiosmtplib.SMTP(
                hostname=settings.host,
                port=settings.port,
                username=settings.username,
                password=settings.password and Secret(settings.password).reveal(),
                use_tls=settings.protection == "tls",
                start_tls=settings.protection == "starttls",
                timeout=_TIMEOUT_SECONDS,
            ) as server:
                for letter in letters[start : start + _MAILS_A_CONNECTION]:
                    try:
                        await server.send_message(_message(settings, site_name, letter), recipients=letter.to)
                        del unsent[letter.to]
                    except aiosmtplib.SMTPRecipientsRefused as refusal:
                        unsent[letter.to] = f"the mail server refused it ({refusal.recipients[0].message})"
                    except (aiosmtplib.SMTPDataError, aiosmtplib.SMTPNotSupported) as refusal:
                        unsent[letter.to] = f"the mail server refused it ({refusal.message})"
    except (aiosmtplib.SMTPException, OSError, ValueError) as error:
        cause = f"the mail server could not be used ({getattr(error, 'message', error)})"
        return {address: own or cause for address, own in unsent.items()}
    return unsent


def _message(settings: MailSettings, site_name: str, letter: Letter) -> EmailMessage:
    shown, sender = parseaddr(settings.sender)
    user, _, domain = sender.rpartition("@")
    message = EmailMessage()
    message["From"] = Address(" ".join((shown or site_name).split()), user, domain)
    message["To"] = Address("", *letter.to.split("@"))
    message["Subject"] = " ".join(letter.subject.split())
    message["Date"] = formatdate()
    message["Message-ID"] = make_msgid(domain=domain)
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(letter.text)
    return message
