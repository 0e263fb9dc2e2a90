import fc from "fast-check";
import { expect, test } from "vitest";
import { goJson, goJsonHash } from "#util/go-json.ts";
import { parseJson } from "#util/json.ts";

test.each([
  ["drops whitespace and keeps empty values", '{ "a": [null, {}, [], "", false] }', '{"a":[null,{},[],"",false]}'],
  ["sorts keys at every depth, but not lists", '{"b":[2,1,{"z":0,"y":0}],"a":0}', '{"a":0,"b":[2,1,{"y":0,"z":0}]}'],
  ["sorts integer-like keys as text", '{"9":0,"10":0}', '{"10":0,"9":0}'],
  ["sorts keys by their UTF-8 bytes", '{"🚀":0,"Ａ":0}', '{"Ａ":0,"🚀":0}'],
  ["escapes HTML in keys and values", '{"<":">&"}', String.raw`{"\u003c":"\u003e\u0026"}`],
  ["escapes line and paragraph separators", '"\u2028\u2029"', String.raw`"\u2028\u2029"`],
  ["escapes control characters", String.raw`"\"\\\u0008\f\n\r\t\u001B"`, String.raw`"\"\\\b\f\n\r\t\u001b"`],
  ["leaves the rest raw", String.raw`"\/\u007f\u00e9"`, '"/\u007fé"'],
  ["keeps 64-bit integers exact", "[9007199254740993,-9223372036854775808]", "[9007199254740993,-9223372036854775808]"],
  ["writes other numbers in their shortest form", "[0.250,0.0000001,1e21,2.0]", "[0.25,1e-7,1e+21,2]"],
])("%s", (_name, text, canonical) => {
  expect(goJson(parseJson(text))).toBe(canonical);
});

test("leaves out an undefined field", () => {
  expect(goJson({ a: undefined, b: 1 })).toBe('{"b":1}');
});

test("any value reads back as it was", () => {
  const readsBack = (value) => {
    expect(JSON.parse(goJson(value))).toEqual(JSON.parse(JSON.stringify(value)));
  };
  fc.assert(fc.property(fc.jsonValue({ stringUnit: "binary" }), readsBack), { seed: 1 });
});

test("hashes the text with SHA-256", () => {
  expect(goJsonHash({ spec: { agentInstallNamespace: "v1" } })).toBe(
    "1e9c69bdb78b37e55adce4fc5ea7e2b0503577b19a37361d8234da3b5cc54bf4",
  );
});
