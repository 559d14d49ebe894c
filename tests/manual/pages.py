import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """Each block of code, after the comment that says what it needs, if there is one."""
    pattern = rf"(?:<!-- ([\w ]+) -->\n)?```(?:{language})\n(.*?)```"
    return re.findall(pattern, page.read_text(), re.DOTALL)
