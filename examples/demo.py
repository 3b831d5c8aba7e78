"""A coding turn on the real server, with a scripted model in place of a real one. It needs no key and no network."""

import asyncio
import sys
import tempfile
from pathlib import Path

from appserver import Client, Message
from appserver.client.transcript import Transcript
from appserver.testing import Rig, patch, respond, shell, text

PROMPT = "greet.sh prints the wrong greeting. Please fix it."
FIX = """
*** Update File: greet.sh
@@
-echo "Helo, $1"
+echo "Hello, $1!"
"""
SCRIPT = [
    respond(text("First ", "I'll ", "see ", "what ", "it ", "prints."), shell("sh greet.sh world")),
    respond(text("That's ", "a ", "typo, ", "so ", "I'll ", "patch ", "it."), patch(FIX)),
    respond(text("Fixed: ", "greet.sh ", "now ", "spells ", "its ", "greeting ", "right.")),
]


async def main() -> bool:
    transcript = Transcript(sys.stdout, sys.stdout)

    def approve(request: Message) -> bool:
        transcript.pose(request)
        transcript.answered("yes (the demo approves for you)")
        return True

    with tempfile.TemporaryDirectory(prefix="appserver-demo-") as root:
        async with Rig(Path(root)) as rig, Client.spawn(env=rig.env, on_approval=approve) as client:
            (program := rig.cwd / "greet.sh").write_text('echo "Helo, $1"\n')
            rig.model.will(*SCRIPT)
            print("The model is SCRIPTED: its replies are canned. The server, the command and the patch are real.")
            print(f"\n> {PROMPT}\n")
            thread = await client.start_thread(cwd=str(rig.cwd), sandbox="workspace-write", approvalPolicy="untrusted")
            async for message in client.turn(thread, PROMPT):
                transcript.show(message)
            print(f"\nTurn {message.params['turn']['status']}. greet.sh now reads: {program.read_text()}", end="")
            return "Hello" in program.read_text()


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
