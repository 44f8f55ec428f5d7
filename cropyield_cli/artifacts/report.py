"""Where the report's files lie. Those beside the page are named as the page links to them."""

FOLDER = "report"
PAGE = f"{FOLDER}/index.html"
WORKBOOK = "outlook.xlsx"


def figure(name: str, suffix: str) -> str:
    return f"figures/{name}.{suffix}"


def table(name: str, suffix: str) -> str:
    return f"tables/{name}.{suffix}"
