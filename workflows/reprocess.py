"""Apply a new profile or bundle to archived runs, a run to a Dask worker."""

import uuid
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ..analysis import InputError, OnProgress, Step, describe, ignore_progress
from ..profiles import load_profile
from ..storage import Store
from ..storage.archives import open_archive, parse_query
from ._archived import store_table
from ._reprocess_run import Reprocessed, Task, digest_steps, reprocess_run

_STORE_KEY = "PHASEWATCH_STORE_KEY"
_SOURCE_KEY = "PHASEWATCH_SOURCE_KEY"


def reprocess(
    source: str | Path,
    profile: str | Path,
    *,
    where: Sequence[Any] = (),
    store: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    label: str = "",
    steps: Sequence[Step] = (),
    progress: OnProgress = ignore_progress,
    **tables: Any,
) -> list[Reprocessed]:
    """Analyse the raw runs of `source` anew, and store the results beside any earlier ones.

    Parameters
    ----------
    where
        Tiled queries, or texts such as "scan_id>=10".
    store
        A folder or a Tiled address for the results, in place of the profile's.
    workers
        How many local processes; by default one a core.
    scheduler
        The address of a Dask scheduler to use instead.
    label
        What the same settings, steps and label have already stored is not stored again.
    steps
        Your own, besides those that the profile names. Dask sends them to the workers.
    tables
        To lay over the profile, as in `load_profile`.
    """
    tables["store"] = {**tables.get("store", {}), **store_table(store)}
    settings = load_profile(profile, **tables)
    steps_digest = digest_steps(settings.user_steps(steps))
    queries = [parse_query(query) if isinstance(query, str) else query for query in where]
    source = str(Path(source).resolve()) if Path(source).exists() else str(source)
    embedded = Path(source, "catalog.db").is_file()
    if scheduler and (embedded or not settings.store.url):
        raise InputError(
            "another machine's workers cannot reach a folder's Tiled server; "
            "give Tiled addresses for the source and for --store"
        )
    if scheduler and workers:
        raise InputError("a scheduler has its own workers; give --workers or --scheduler, not both")
    key_variable = settings.raw.key_variable if settings.raw else "TILED_API_KEY"
    with ExitStack() as stack:
        place = settings.store.url or settings.store.folder
        results = stack.enter_context(closing(Store(place, settings.store.key_variable)))
        results.start()
        from ._cluster import local_cluster, remote_cluster  # now, while the server starts

        # One server for each folder, which all the workers share.
        keys: dict[str, str | None] = {}
        if embedded:
            raw = (
                results
                if results.location == source
                else stack.enter_context(closing(Store(source)))
            )
            starts = _choose(raw.client, queries, key_variable)
            source, keys[_SOURCE_KEY] = raw.address()
            key_variable = _SOURCE_KEY
        else:
            starts = _choose(source, queries, key_variable)
        if settings.store.url:
            results.reach()
        else:
            keys[_STORE_KEY] = results.key
        client = stack.enter_context(
            remote_cluster(scheduler) if scheduler else local_cluster(workers, len(starts), keys)
        )
        if not settings.store.url:
            served = {"url": results.address()[0], "key_variable": _STORE_KEY}
            settings = settings.model_copy(
                update={"store": settings.store.model_copy(update=served)}
            )
        task = Task(
            uid=uuid.uuid4().hex,
            source=source,
            key_variable=key_variable,
            profile=settings,
            label=label,
            steps=tuple(steps),
            steps_digest=steps_digest,
        )
        return _gather(client, task, starts, progress)


def _choose(source: Any, queries: list[Any], key_variable: str) -> list[dict[str, Any]]:
    with open_archive(source, key_variable=key_variable) as archive:
        starts = [run.start for run in archive.runs(*queries)]
    if not starts:
        cure = "loosen --where" if queries else "name where the raw runs are, not the results"
        raise InputError(f"no raw run of {archive.name} was chosen; {cure}")
    if starts[0].get("plan_name") == "files":
        raise InputError(f"{archive.name} holds loose files and no runs; use replay for those")
    return starts


def _gather(
    client: Any, task: Task, starts: list[dict[str, Any]], progress: OnProgress
) -> list[Reprocessed]:
    from distributed import as_completed

    # The longest runs go first, so that the last worker to finish is not left with one.
    futures = {
        client.submit(
            reprocess_run,
            task,
            {key: start[key] for key in ("uid", "scan_id", "sample_name") if key in start},
            key=f"reprocess-{task.uid}-{start['uid']}",
            priority=points if isinstance(points := start.get("num_points"), int) else 0,
        ): start
        for start in starts
    }
    done = {}
    progress("reprocessing", 0, len(futures))
    for future in as_completed(futures, loop=client.loop):
        try:
            done[future] = future.result()
        except Exception as error:  # Dask gives a run up when it has cost several workers.
            done[future] = Reprocessed.of(futures[future], "failed", reason=describe(error))
        progress("reprocessing", len(done), len(futures))
    return [done[future] for future in futures]
