import pytest


@pytest.fixture
async def threads(server):
    made = [await server.thread() for _ in range(3)]
    for thread in made:
        await server.turn(thread)
    return made
