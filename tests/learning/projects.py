"""Two projects that still call a function which their library has renamed."""

MAIL = 'def deliver(address, *, channel):\n    return f"{channel}:{address}"\n'
FIRST = {
    "mail.py": MAIL,
    "app.py": "from mail import send\n\ndef notify(who):\n    return send(who)\n",
    "test_app.py": "from app import notify\n\ndef test_notify():\n    assert notify('a') == 'post:a'\n",
}
FIRST_FIXED = 'from mail import deliver\n\ndef notify(who):\n    return deliver(who, channel="post")\n'
SECOND = {
    "mail.py": MAIL,
    "app.py": "from mail import send\n\ndef remind(label, address):\n    return label, send(address)\n",
    "test_app.py": "from app import remind\n\ndef test_it():\n    assert remind(1, 'b') == (1, 'post:b')\n",
}
