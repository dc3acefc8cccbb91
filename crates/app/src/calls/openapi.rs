//! The OpenAPI document of a project's flows and streams.

use std::sync::Arc;

use flowloom_model::text::url_escaped;
use flowloom_model::{JsonObject, Schema, Type};
use serde_json::{Value, json};

use super::endpoint::{Endpoint, Work};

pub fn document(client: &str, endpoints: impl Iterator<Item = (String, Arc<Endpoint>)>) -> Value {
    let path_of = |target: &str, endpoint: &Endpoint| {
        let [client, name] = [client, endpoint.rule.name()].map(url_escaped);
        format!("/{}/{client}/{target}/{name}", endpoint.route.name())
    };
    let paths: JsonObject =
        endpoints.map(|(target, it)| (path_of(&target, &it), json!({"post": operation(&it)}))).collect();
    let text = json!({"type": "string"});
    let problem = object(json!({"type": text, "title": text, "status": {"type": "integer"}, "detail": text}));
    json!({
        "openapi": "3.1.0",
        "info": {"title": client, "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Problem": problem},
        },
    })
}

fn operation(endpoint: &Endpoint) -> Value {
    let (body, result) = match &endpoint.work {
        Work::Flow(_, signature) => {
            let records = match &signature.output {
                Some(output) => json!({"type": "array", "items": record(output)}),
                None => json!({"type": "array", "items": {}, "maxItems": 0}),
            };
            (json!({"application/json": {"schema": record(&signature.input)}}), json!({"records": records}))
        }
        Work::Stream(_, schema) => {
            let one = record(schema);
            let one_or_many = json!({"oneOf": [one, {"type": "array", "items": one}]});
            let body = json!({"application/json": {"schema": one_or_many}, "application/x-ndjson": {"schema": one}});
            (body, json!({"appended": {"type": "integer"}}))
        }
    };
    let rule = &endpoint.rule;
    json!({
        "operationId": format!("{}_{}", endpoint.route.name(), rule.name()),
        "summary": rule.text("label").unwrap_or(rule.name()),
        "description": rule.text("description").unwrap_or_default(),
        "requestBody": {"required": true, "content": body},
        "responses": {
            "200": {"description": "The result.", "content": {"application/json": {"schema": object(result)}}},
            "default": {
                "description": "Why there is no result.",
                "content": {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}},
            },
        },
    })
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn record(schema: &Schema) -> Value {
    object(schema.fields.iter().map(|field| (&*field.name, value(&field.ty))).collect())
}

fn value(ty: &Type) -> Value {
    let (mut schema, name) = match ty {
        Type::Text => (json!({}), "string"),
        Type::Integer => (json!({"format": "int64"}), "integer"),
        Type::Decimal(_) => (json!({"format": "decimal"}), "number"),
        Type::Double => (json!({"format": "double"}), "number"),
        Type::Boolean => (json!({}), "boolean"),
        Type::Date => (json!({"format": "date"}), "string"),
        Type::DateTime => (json!({"format": "date-time"}), "string"),
        Type::Page(page) => (record(page), "object"),
        Type::List(item) => return json!({"type": "array", "items": value(item)}),
        Type::Null | Type::Unknown => return json!({"type": "null"}),
    };
    schema["type"] = json!([name, "null"]);
    schema
}
