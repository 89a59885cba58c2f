"""Turns a document of format 1, which mirrored the classes of gemcore 0.1.0, into format 2.

It is frozen: it works on plain dicts, and imports no model. Fitted surfaces are left behind.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gemcore.checkpoint.codec import Codec

Tree = dict[str, Any]

_CLASS = "class"
_OPTIMIZER_MEMBERS = ("gaussian process", "envelope", "rbf")


def upgraded(document: Tree, codec: Codec) -> Tree:
    model, run = (codec.decode(_retagged(document.get(part))) for part in ("state", "run"))
    return {"model": _model(model), "run": run and _run(run)}


def _retagged(node: Any) -> Any:
    """In the tags of format 2. An object becomes a dict; its keys lose needless underscores."""
    if isinstance(node, list):
        return [_retagged(item) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    if tag == "object":
        name, fields = content
        keys = {key: key if key[1:] in fields else key.lstrip("_") for key in fields}
        return {_CLASS: name} | {keys[key]: _retagged(item) for key, item in fields.items()}
    if tag in ("deque", "generator"):
        return _retagged(content[0] if tag == "deque" else content)
    return {f"${tag}": _retagged(content)}


def _model(old: Any) -> Any:
    if not isinstance(old, dict):  # a user's object, in a pickle
        return old
    name = old[_CLASS].rpartition(".")[2]
    config, knowledge = _MODELS[name](old)
    return {"type": name, "config": config, "knowledge": knowledge}


def _pick(old: Tree, names: str) -> Tree:
    return {name: old[name] for name in names.split()}


def _fields(old: Tree) -> Tree:
    return {name: value for name, value in old.items() if name != _CLASS}


def _plain(options: str) -> Callable[[Tree], tuple[Tree, Tree]]:
    """For classes whose fields format 2 stores under the same names."""
    return lambda old: (_pick(old, options), _fields(old))


def _evolution(old: Tree) -> tuple[Tree, Tree]:
    names = "population", "values", "archive", "trials", "controls", "memory"
    config = _pick(old, "max_evals adaptive seed") | {"bounds": old["box"].T}
    return config, _fields(old) | dict(zip(names, old["arrays"], strict=True))


def _grasshoppers(old: Tree) -> tuple[Tree, Tree]:
    config = {"bounds": old["box"].T, "agents": len(old["positions"])}
    return config | _pick(old, "iterations tolerance"), _fields(old)


def _scores(old: Tree) -> tuple[Tree, Tree]:
    return _pick(old, "warm_up delay"), _fields(old) | {"classes": list(old["labels"]["codes"])}


def _fleet(old: Tree) -> tuple[Tree, Tree]:
    models = {key: _model(model) for key, model in old["models"].items()}
    return {"template": _model(old["template"])}, {"models": models}


def _optimizer(old: Tree) -> tuple[Tree, Tree]:
    space, tracker = old["space"], old["tracker"]
    settings = space["settings"]["variables"]
    bounds: Any = {variable["name"]: _domain(variable) for variable in settings}
    config = _pick(old, "method maximize seed threads") | {
        "bounds": bounds if space["settings"]["named"] else list(bounds.values()) or None,
        "parameters": _fields(tracker["parameters"]),
    }
    # A categorical column with no value yet had no input. It now has one, which holds NaN.
    free = width = space["bounds"].shape[1]
    knowledge: Tree = {}
    for part in ("settings", "context"):
        columns = []
        for variable in space[part]["variables"]:
            levels = variable.get("column_of")
            first = variable["column"] if levels is None else next(iter(levels.values()), free)
            free += levels == {}
            own = {"levels": levels, "closed": variable.get("closed", False), "empty": False}
            columns.append({"name": variable["name"], "input": first, **own})
        knowledge[part] = {"named": space[part]["named"], "columns": columns}

    def widened(x: Any) -> Any:
        added = np.full((*x.shape[:-1], free - width if tracker["clock"] else 0), np.nan)
        return np.concatenate([x, added], axis=-1)

    knowledge |= {name: widened(old[name]) for name in ("seen", "latest")}
    return config, knowledge | {"outcomes": old["outcomes"], "regimes": _regimes(tracker, widened)}


def _domain(variable: Tree) -> Tree:
    if "column_of" in variable:
        choices = list(variable["column_of"]) if variable["closed"] else None
        return {"kind": "category", "choices": choices}
    ends = {end: variable[end] if np.isfinite(variable[end]) else None for end in ("low", "high")}
    return {"kind": "integer" if variable["whole"] else "number", **ends}


def _regimes(tracker: Tree, widened: Callable[[Any], Any]) -> Tree:
    names = _OPTIMIZER_MEMBERS if tracker["uses_committee"] else ("rbf",)
    end = tracker["clock"]

    def observations(rows: Tree) -> Tree:
        """Rows had no time, so each regime is taken to end where the next one's rows begin."""
        nonlocal end
        time, count = end - 1.0 - np.arange(len(rows["keys"])), np.ones(len(rows["keys"]))
        end -= len(time)
        return _pick(rows, "y keys") | {"x": widened(rows["x"]), "time": time, "count": count}

    def target(forecaster: Tree) -> Tree:
        surrogate = forecaster["surrogate"]
        arrays = [{"errors": errors} for errors in surrogate.get("misses", [np.empty(0)])]
        if kernel := surrogate.get("kernel"):
            arrays[0] |= _fields(kernel["tuning"]) | {"fits": kernel["fits"]}
        members = [
            {"type": n, "version": 1, "arrays": a} for n, a in zip(names, arrays, strict=True)
        ]
        return {
            "members": members,
            "residuals": forecaster["record"],
            "calibration": forecaster["calibration"],
        }

    def archived(regime: Tree) -> Tree:
        targets = [
            memory
            and {
                "weights": dict(zip(names, memory["blend"]["weights"].tolist(), strict=True)),
                "errors": memory["errors"],
            }
            for memory in regime["memories"]
        ]
        rows = observations(regime["rows"])
        return {"number": regime["number"], "observations": rows, "targets": targets}

    return _pick(tracker, "number identified") | {
        "rows_seen": tracker["clock"],
        "observations": observations(tracker["rows"]),
        "targets": [forecaster and target(forecaster) for forecaster in tracker["forecasters"]],
        "archive": [archived(regime) for regime in reversed(tracker["archive"])][::-1],
        "recalled": tracker["twin"],
    }


def _classifier(old: Tree) -> tuple[Tree, Tree]:
    committee, encoder, weights = old["committee"], old["encoder"], old["class_weights"]
    first = committee["method"]["blocks"][0]
    config = _pick(old, "method delay history") | _pick(committee, "window threads")
    config |= {
        "class_weight": weights and ("balanced" if weights["given"] is None else weights["given"]),
        "categorical": encoder["declared"],
        "hidden": first["sizes"][1:-1].tolist(),
        "batch_size": first["batch_size"],
        "seed": first["key"],  # the seed itself was not stored, and is no longer needed
    }
    columns = [
        {
            "name": name,
            "input": at,
            "levels": encoder["levels"].get(name),
            "closed": False,
            "empty": name in encoder["empty"],
        }
        for name, at in encoder["columns"].items()
    ]
    backlog = old["backlog"]
    waiting = slice(backlog["start"], backlog["start"] + backlog["count"])
    return config, _pick(old, "rows_seen rows_skipped missing_values") | {
        "schema": {"named": encoder["named"], "columns": columns},
        "classes": list(old["labels"]["codes"]),
        "class_counts": weights and weights["counts"],
        "weighed_rows": old["row_weights"]["rows"],
        "total_weight": old["row_weights"]["total"],
        "averages": old["_history"] and old["_history"]["averages"],
        "pending": {name: backlog[name][waiting] for name in ("rows", "codes", "weights")},
        "ensemble": _ensemble(committee),
    }


def _ensemble(committee: Tree) -> Tree:
    method, time, record = committee["method"], committee["time"], committee["record"]
    memory = method["memory"]
    banks = [{"weights": b["copies"], **_pick(b, "traits horizon key")} for b in method["blocks"]]
    if method[_CLASS] == "classify.LiveMethod":
        _, features, stretch = memory["neighbours"]
        members = [
            ("swarm", 1, banks[0] | _pick(method, "positions heat random")),
            ("wide network", 1, banks[1]),
            ("neighbours", 5, {"features": features, "stretch": stretch}),
        ]
        own = {"calm_windows": method["calm_windows"], "errors": _model(method["detector"])}
    else:
        searched = {"start": method["start"], "searcher": _model(method["searcher"])}
        members = [("tuned network", 1, banks[0] | searched)]
        own = {
            "extremes": method["extremes"],
            "errors": _model(method["error_drift"]),
            "inputs": _model(method["input_drift"]),
        }
    recent = {name: memory[name][:time] for name in ("rows", "labels", "weights", "mistakes")}
    return {
        "time": time,
        "lateness": dict(zip(("period", "origin", "delay"), committee["lateness"], strict=True)),
        "recent": recent | _pick(memory, "scaling oldest") | {"classes": committee["classes"]},
        "method": own,
        "members": [
            {"type": name, "version": 1, "opinions": count, "arrays": arrays}
            for name, count, arrays in members
        ],
        **dict(zip(("trust", "covariance", "label_noise"), method["pool"], strict=True)),
        "log": record | {"table": record["table"][: record["windows"]]},
    }


def _run(old: Tree) -> Tree:
    job, bookmark = old["job"], old["bookmark"]
    if job[_CLASS] == "cli.OptimizeJob":
        plants = {
            key: _fields(plant) | {"history": _model(plant["history"])}
            for key, plant in job["plants"].items()
        }
        own = {"command": "optimize", "parts": _fields(job["parts"]), "plants": plants}
    else:
        scores = job["scores"]
        streams = {key: _model(stream) for key, stream in scores["streams"].items()}
        own = {
            "command": "classify",
            "scores": {
                "delay": scores["delay"],
                "streams": streams,
                "pooled": _model(scores["pooled"]),
            },
        }
    columns = [_fields(column) for column in bookmark["columns"]]
    return _pick(old, "options written_rows unfinished") | {
        "job": _fields(job) | own,
        "bookmark": {"position": _fields(bookmark["position"]), "columns": columns},
        "written": _fields(old["written"]),
    }


_MODELS: dict[str, Callable[[Tree], tuple[Tree, Tree]]] = {
    "StreamOptimizer": _optimizer,
    "StreamClassifier": _classifier,
    "Fleet": _fleet,
    "DE": _evolution,
    "GOA": _grasshoppers,
    "DGOA": _grasshoppers,
    "ErrorDrift": _plain("threshold sigmas"),
    "InputDrift": _plain("tolerance"),
    "ClassificationScores": _scores,
    "OptimizationHistory": _plain("outcome"),
}
