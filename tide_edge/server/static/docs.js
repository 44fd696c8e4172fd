// Shows the OpenAPI description as a page.
import { call, keyed } from "./api.js";
import { h } from "./dom.js";

document.querySelector("a[href='/openapi.json']").href = keyed("/openapi.json");
const api = await call("GET", "/openapi.json").catch((error) => {
  if (error.status === 401) location.replace("/");
  throw error;
});
const resolved = (schema) => (schema.$ref ? api.components.schemas[schema.$ref.split("/").pop()] : schema);

const prose = (text = "") => text.split("`").map((part, place) => (place % 2 ? h("code", part) : part));

function typeOf(given) {
  const schema = resolved(given);
  if (schema.anyOf) return schema.anyOf.filter(({ type }) => type !== "null").map(typeOf).join(" or ");
  if (schema.enum || "const" in schema) return (schema.enum ?? [schema.const]).map((one) => JSON.stringify(one)).join(" or ");
  if (schema.type === "array") return `list of ${typeOf(schema.items)}`;
  return schema.properties ? `{${Object.keys(schema.properties).join(", ")}}` : (schema.type ?? "any");
}

const field = (name, schema, isRequired, description) =>
  h("p", h("code", name), " ", h("span.soft", `${typeOf(schema)}${isRequired ? ", required" : ""}. `), prose(description));

function fields(title, content) {
  if (!content) return [];
  const given = content["application/json"]?.schema;
  if (!given) return [h("h3", title), h("p", "The bytes themselves.")];
  const { properties, required = [], description } = resolved(given.items ?? given);
  const rows = Object.entries(properties ?? {}).map(([name, one]) =>
    field(name, one, title === "Body" && required.includes(name), one.description),
  );
  return rows.length ? [h("h3", given.items ? `${title}: a list of` : title), description && h("p.soft", prose(description)), ...rows] : [];
}

function operation({ path, method, description = "", parameters = [], requestBody, responses }) {
  const [first, ...more] = description.split("\n\n");
  const [status, reply] = Object.entries(responses)[0];
  const body = h(
    "div.stack",
    more.map((text) => h("p", prose(text))),
    parameters.length > 0 && h("h3", "Parameters"),
    parameters.map((one) => field(one.name, one.schema, one.required, one.description)),
    fields("Body", requestBody?.content),
    fields("Reply", reply.content),
    h("p.soft", `Success has the status ${status}.`),
  );
  return h("details.card", h("summary", h("b", method.toUpperCase()), h("code", path), h("span.soft", prose(first))), body);
}

const operations = Object.entries(api.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, about]) => ({ path, method, ...about })),
);
const sections = [...new Set(operations.map(({ tags }) => tags[0]))].flatMap((tag) => [
  h("h2", tag),
  ...operations.filter(({ tags }) => tags[0] === tag).map(operation),
]);
const errors = h("p", "A failure has the form ", h("code", '{"error": {"message": …}}'), ". Times are seconds of stream.");
document.querySelector("main").replaceChildren(h("div.stack.reference", h("h1", `The API of tide-edge ${api.info.version}`), errors, sections));
