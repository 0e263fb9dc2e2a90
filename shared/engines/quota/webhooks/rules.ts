import * as z from "zod";
import type { Review } from "#contract/engine.ts";
import { describeFieldError, type FieldError, invalid, violations } from "#kube/field-errors.ts";

export type Problems = Iterable<FieldError>;

export interface Rules<T> {
  /** The fields that the rules read, in whichever served version they arrive. */
  schema: z.ZodType<T>;
  /** What must hold of every object. */
  state(object: T): Problems;
  /** What must hold of a creation, which has no `old`, or of an update. */
  change?(object: T, old: T | undefined, context: Context): Problems;
}

export interface Context {
  /** Whether the object's namespace has a LocalQueue named `default`. */
  hasDefaultQueue: boolean;
}

export type Validator = (review: Review, context: Context) => FieldError[];

/** An update is refused only for new problems, so an object that was stored with one can still be edited. */
export function validator<T>(rules: Rules<T>): Validator {
  const inspect = (raw: unknown) => {
    const { data: object, success } = rules.schema.safeParse(raw);
    return { object, problems: success ? [...rules.state(object)] : violations(rules.schema, raw, "") };
  };
  return (review, context) => {
    const { object, problems } = inspect(review.object);
    const old = review.oldObject && inspect(review.oldObject);
    const inherited = new Set(old?.problems.map(describeFieldError));
    const introduced = problems.filter((problem) => !inherited.has(describeFieldError(problem)));
    return object && rules.change ? [...introduced, ...rules.change(object, old?.object, context)] : introduced;
  };
}

export function* validateInteger(
  holds: (value: number) => boolean,
  rule: string,
  text: string,
  field: string,
): Problems {
  const { data: value } = z.int32().safeParse(/^[+-]?\d+$/.test(text) && Number(text));
  if (value === undefined) yield invalid(field, text, "should be a 32-bit integer");
  else if (!holds(value)) yield invalid(field, value, rule);
}
