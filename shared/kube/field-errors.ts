import type * as z from "zod";
import { describePath } from "#util/errors.ts";
import { stringifyJson } from "#util/json.ts";

const MAX_VALUE_LENGTH = 300;
const MAX_CHOICES = 20;

/** One problem with an object, worded as the API server words its own. */
export interface FieldError {
  field: string;
  message: string;
}

type Scalar = string | number | bigint | boolean;

export function invalid(field: string, value: Scalar | undefined, rule: string): FieldError {
  return { field, message: value === undefined ? `Invalid value: ${rule}` : `Invalid value: ${quote(value)}: ${rule}` };
}

/** Give only a scalar: a larger value may hold a container's environment. */
export function immutable(field: string, value?: Scalar): FieldError {
  return invalid(field, value, "field is immutable");
}

export function duplicate(field: string, value: string, rule?: string): FieldError {
  return { field, message: `Duplicate value: ${quote(value)}${rule ? `: ${rule}` : ""}` };
}

export function unsupported(field: string, value: string, choices: readonly string[]): FieldError {
  const listed = choices.slice(0, MAX_CHOICES).map(quote).join(", ");
  return { field, message: `Unsupported value: ${quote(value)}: supported values: ${listed}` };
}

export function notFound(field: string, value: string): FieldError {
  return { field, message: `Not found: ${quote(value)}` };
}

export function required(field: string, rule: string): FieldError {
  return { field, message: `Required value: ${rule}` };
}

export function forbidden(field: string, rule: string): FieldError {
  return { field, message: `Forbidden: ${rule}` };
}

/** What the schema has against the value at `field`, which is empty for a whole object. */
export function violations(schema: z.ZodType, value: unknown, field: string): FieldError[] {
  const issues = schema.safeParse(value, { reportInput: true }).error?.issues ?? [];
  return issues.map((issue) => {
    const { message } = (issue.code === "invalid_key" && issue.issues[0]) || issue;
    const quotable = typeof issue.input === "string" ? issue.input : undefined;
    return invalid(describePath([field, ...issue.path]), quotable, message);
  });
}

export function describeFieldError({ field, message }: FieldError): string {
  return `${field}: ${message}`;
}

export function describeFieldErrors(errors: readonly FieldError[]): string {
  const text = errors.map(describeFieldError).join(", ");
  return errors.length > 1 ? `[${text}]` : text;
}

function quote(value: Scalar): string {
  return stringifyJson(typeof value === "string" ? value.slice(0, MAX_VALUE_LENGTH) : value);
}
