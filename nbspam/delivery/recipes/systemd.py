"""A systemd user unit that runs `sort --watch`."""

import os

from nbspam.delivery.recipes.quoting import systemd_command, systemd_word
from nbspam.stores.imap.address import is_imap, parse_address

_PASSWORD_FILE = ".config/nbspam.env"


def unit(
    command: list[str], store: str | None, model: str, options: dict[str, str | None], signs_in: bool = False
) -> list[str]:
    """Without a store, for all that are set up. `options` are for `sort`, by flag. `signs_in` if it is set up."""
    is_remote = store is not None and is_imap(store)
    if store is not None:
        store = parse_address(store).account.url() if is_remote else os.path.abspath(os.path.expanduser(store))
    given = [word for flag, value in options.items() if value for word in (flag, value)]
    arguments = [*command[1:], "sort", *filter(None, [store]), "--watch", "--model", os.path.abspath(model), *given]
    service = [f"ExecStart={systemd_command([command[0], *arguments])}"]
    if is_remote and not signs_in and not any(word.endswith("-command") for word in given[::2]):
        service.append(f"# Run `nbspam setup` first, or put NBSPAM_PASSWORD=... in ~/{_PASSWORD_FILE} with mode 600.")
        service.append(f"EnvironmentFile=%h/{_PASSWORD_FILE}")
    if store is None or signs_in:
        # So that the password commands in the configuration are found, as they are now.
        service.append(f"Environment={systemd_word('PATH=' + os.environ.get('PATH', os.defpath))}")
    if is_remote and (trusted := os.environ.get("SSL_CERT_FILE")):
        service.append(f"Environment={systemd_word(f'SSL_CERT_FILE={os.path.abspath(trusted)}')}")
    return [
        "# For ~/.config/systemd/user/nbspam-sort.service. Then: systemctl --user enable --now nbspam-sort",
        "# To keep it running after you log out: loginctl enable-linger",
        "[Unit]",
        "Description=nbspam, sorting new mail",
        "",
        "[Service]",
        *service,
        "# It waits out a server that is down by itself, and stops its own workers.",
        "Restart=on-failure",
        "# It exits 1 for what only you can mend. Trying a wrong password again and again could lock the account.",
        "RestartPreventExitStatus=1",
        "RestartSec=5min",
        "KillMode=mixed",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
