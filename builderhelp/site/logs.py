"""Logs on stderr: JSON lines, or plain ones on a terminal."""

import logging
import sys

import structlog


def configure_logs() -> None:
    stream = sys.__stderr__
    is_terminal = stream is not None and stream.isatty()
    # Plain tracebacks: a rich one prints local variables, which may hold rows and secrets.
    render = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if is_terminal
        else structlog.processors.JSONRenderer()
    )
    stamps: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(processors=[*stamps, render], logger_factory=structlog.WriteLoggerFactory(stream))
    handler = logging.StreamHandler(stream)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=stamps))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
