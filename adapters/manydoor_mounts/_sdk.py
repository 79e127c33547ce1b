"""The names that the MCP SDK marks as provisional, which may change in any minor release of it.

Read this list when you raise the pin on `mcp`. `Client.request`, which sends a `Method`, belongs on it,
and so does the `Method` that `_tasks.py` imports.
Only a server with skills needs these, so import this module where that is known.
"""

from mcp import Method as Method
from mcp.extensions.skills.client import SkillsClient as SkillsClient
from mcp.extensions.skills.client import SkillVerificationError as SkillVerificationError
from mcp.extensions.skills.client import verify_file as verify_file
from mcp.extensions.skills.types import MAX_RESOURCES_PER_SKILL as MAX_RESOURCES_PER_SKILL
from mcp.extensions.skills.types import MAX_TOTAL_SIZE as MAX_TOTAL_SIZE
from mcp.extensions.skills.types import Skill as Skill
