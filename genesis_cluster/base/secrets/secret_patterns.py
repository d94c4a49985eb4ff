"""The shapes of credentials that their issuers make recognisable."""

VENDOR_KEYS = {
    "AWS access key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}",
    "GitLab token": r"gl(?:pat|dt|rt|ptt|cbt)-[\w-]{20,}",
    "Anthropic API key": r"sk-ant-[\w-]{20,}",
    "OpenAI API key": r"sk-(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|sk-[A-Za-z0-9]{20,}",
    "Stripe key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",
    "Slack token": r"x(?:ox[abeprs]|app)-\d[A-Za-z0-9-]{9,}",
    "Slack webhook": r"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
    "Discord webhook": r"discord(?:app)?\.com/api/webhooks/\d+/[\w-]{50,}",
    "Google API key": r"AIza[\w-]{35}",
    "Google OAuth secret": r"GOCSPX-[\w-]{24,}|ya29\.[\w-]{30,}",
    "Hugging Face token": r"hf_[A-Za-z0-9]{34,}",
    "npm token": r"npm_[A-Za-z0-9]{36,}",
    "PyPI token": r"pypi-Ag[\w-]{50,}",
    "SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "Twilio key": r"SK[0-9a-f]{32}\b",
    "DigitalOcean token": r"do[opr]_v1_[0-9a-f]{64}",
    "Shopify token": r"shp(?:at|ca|pa|ss)_[0-9a-f]{32}",
    "Docker token": r"dckr_pat_[\w-]{24,}",
    "Vault token": r"hv[sb]\.[\w-]{24,}",
    "Groq API key": r"gsk_[A-Za-z0-9]{40,}",
    "Telegram bot token": r"\d{8,10}:AA[\w-]{33}",
    "age secret key": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    "JSON Web Token (JWT)": r"eyJ[\w-]{8,2048}+\.e[wy][\w-]{8,}+\.[\w-]*",
}

KEY_BEGINS = r"-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
# To its end line; or, if that was cut off, for as long as the text looks like a key's body.
PRIVATE_KEY = (
    rf"{KEY_BEGINS}(?:(?:(?!-----)[\s\S])*+-----END [A-Z0-9 ]{{0,48}}-----"
    r"|(?:(?:\s|\\[rn])*+[A-Za-z0-9+/=]{16,})*)"
)
