"""Holds the server to web/openapi.yaml. The client passes every exchange through here."""
import json
import re
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import jsonschema
import yaml

SOURCE = Path(__file__).resolve().parents[2]
TEXT = (SOURCE / "web/openapi.yaml").read_text()
METHODS = ("get", "post", "put", "patch", "delete")


def closed(node):
    """A schema lets unknown fields pass, as clients should. The server may send none."""
    if isinstance(node, list):
        return [closed(item) for item in node]
    if not isinstance(node, dict):
        return node
    copy = {key: closed(value) for key, value in node.items()}
    if "properties" in copy and "type" in copy:
        copy.setdefault("additionalProperties", False)
    return copy


SPEC = closed(yaml.safe_load(TEXT))
ROUTES = {f"{method.upper()} {path}": item[method]
          for path, item in SPEC["paths"].items() for method in METHODS if method in item}
succeeded = set()  # The routes that have given a good answer.
parameters_used = set()  # With their routes.


def resolved(node):
    while "$ref" in node:
        target = SPEC
        for key in node["$ref"].split("/")[1:]:
            target = target[key]
        node = target
    return node


def query_parameters(route):
    return {parameter["name"] for parameter in map(resolved, ROUTES[route].get("parameters", []))
            if parameter["in"] == "query"}


def validate(value, schema):
    jsonschema.Draft202012Validator({**schema, "components": SPEC["components"]}).validate(value)


def validate_as(value, name):
    validate(value, SPEC["components"]["schemas"][name])


def route_of(method, path):
    for route in ROUTES:
        if re.fullmatch(route.replace("{id}", "[^/]+").replace("{path}", ".+"), f"{method} {path}"):
            return route
    return None


def check_exchange(method, target, sent, status, headers, body):
    address = urlsplit(target)
    route = route_of(method, address.path)
    if route is None:
        assert status >= 400 or not address.path.startswith("/api"), f"{method} {target} is not described"
        return
    operation = ROUTES[route]
    described = resolved(operation["responses"]["default" if status >= 400 else str(status)])
    if status < 400:
        succeeded.add(route)
        names = {name for name, _ in parse_qsl(address.query)}
        assert names <= query_parameters(route), f"{target} has a parameter that is not described"
        parameters_used.update((route, name) for name in names)
        if sent is not None:
            validate(sent, resolved(operation["requestBody"])["content"]["application/json"]["schema"])
    for name in described.get("headers", {}):
        assert name in headers, f"{target} gave no {name}"
    if "content" not in described:
        assert body == b""
        return
    content = described["content"][headers.get_content_type()]
    if "schema" in content:
        validate(json.loads(body), content["schema"])
