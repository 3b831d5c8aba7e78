"""Projects."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.rpc.methods import Context, method
from appserver.scopes.keys import exclusive, shared_read
from appserver.threads.organization import projects
from appserver.threads.organization.whereabouts import stored_ids

if TYPE_CHECKING:
    from appserver.protocol.organization import (
        ProjectCreateParams,
        ProjectCreateResponse,
        ProjectDeleteParams,
        ProjectDeleteResponse,
        ProjectImportParams,
        ProjectImportResponse,
        ProjectListParams,
        ProjectListResponse,
        ProjectMoveParams,
        ProjectMoveResponse,
        ProjectReadParams,
        ProjectReadResponse,
        ProjectUpdateParams,
        ProjectUpdateResponse,
    )


@method("project/list", scope=shared_read("projects"), experimental=True)
async def list_projects(ctx: Context, params: ProjectListParams) -> ProjectListResponse:
    """Page through the projects, in the user's order or by their latest turn."""
    data, cursor = await projects.listed(ctx.app, params)
    return {"data": data, "nextCursor": cursor}


@method("project/read", scope=shared_read("projects"), experimental=True)
async def read(ctx: Context, params: ProjectReadParams) -> ProjectReadResponse:
    """Read one project."""
    return {"project": await projects.read(ctx.app, params["projectId"])}


@method("project/create", scope=exclusive("projects"), experimental=True)
async def create(ctx: Context, params: ProjectCreateParams) -> ProjectCreateResponse:
    """Make a project, once for each idempotency key."""
    return {"project": await projects.create(ctx.app, params, [])}


@method("project/import", scope=exclusive("projects"), experimental=True)
async def import_project(ctx: Context, params: ProjectImportParams) -> ProjectImportResponse:
    """Make a project, and move existing threads into it."""
    return {"project": await projects.create(ctx.app, params, await stored_ids(ctx.app, params.get("threads") or []))}


@method("project/update", scope=exclusive("projects"), experimental=True)
async def update(ctx: Context, params: ProjectUpdateParams) -> ProjectUpdateResponse:
    """Change a project's name, roots or metadata."""
    return {"project": await projects.update(ctx.app, params["projectId"], params)}


@method("project/move", scope=exclusive("projects"), experimental=True)
async def move(ctx: Context, params: ProjectMoveParams) -> ProjectMoveResponse:
    """Put a project before another, or last."""
    await projects.move(ctx.app, params["projectId"], params.get("beforeProjectId"))
    return {}


@method("project/delete", scope=exclusive("projects"), experimental=True)
async def delete(ctx: Context, params: ProjectDeleteParams) -> ProjectDeleteResponse:
    """Delete a project. Its threads stay."""
    await projects.delete(ctx.app, params["projectId"])
    return {}
