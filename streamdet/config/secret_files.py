"""A secret is given in a setting, or in a file that the setting beside it names."""

from pathlib import Path

from streamdet.config.section import Secret
from streamdet.errors import UserError


def read_secret(secret: Secret | None, file: str | None) -> str:
    if not file:
        return secret.reveal().strip() if secret else ""
    try:
        text = Path(file).read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{file}: not UTF-8 text; save it as UTF-8") from None
    if not text:
        raise UserError(f"{file}: the file is empty")
    return text
