"""One module for each command, holding it as `command`. Only the chosen one is imported."""

COMMANDS = {
    "tools": "List, search, inspect and call tools.",
    "resources": "List and read resources.",
    "prompts": "List and get prompts.",
    "tasks": "Follow, answer and cancel tasks.",
    "skills": "Find, read, check and install Agent Skills.",
    "plugins": "List, enable, disable and create plugins.",
    "mounts": "Import other servers as mounts, and sign in to them.",
    "serve": "Open doors: MCP over stdio or HTTP, REST, and gRPC.",
    "up": "Start a warm process, for quick calls and lasting state.",
    "status": "Describe the warm process.",
    "down": "End the warm process and its mounts.",
    "init": "Make this project ready for coding agents.",
    "sync": "Refresh what `init` wrote, after packages change.",
    "doctor": "Check the config, the plugins and their skills.",
    "export": "Write the catalog as JSON or as .proto files.",
}
