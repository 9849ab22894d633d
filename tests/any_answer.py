"""A stand-in model for any role: it answers with the plainest value that the request's schema allows."""


def any_answer(body):
    schema = body["response_format"]["json_schema"]["schema"]

    def fill(part):
        if "$ref" in part:
            return fill(schema["$defs"][part["$ref"].rpartition("/")[2]])
        if "anyOf" in part:
            return fill(part["anyOf"][0])
        if "enum" in part:
            return part["enum"][0]
        if part["type"] == "object":
            return {name: fill(field) for name, field in part["properties"].items()}
        if part["type"] == "array":
            return [fill(part["items"])]
        return {"string": "A made-up answer", "integer": 1, "number": 1, "boolean": True, "null": None}[part["type"]]

    return fill(schema)
