import type * as z from "zod";
import type { Fact } from "#contract/engine.ts";

const salvages = new WeakMap<z.ZodType, z.ZodType<Fact>>();

/**
 * Gives a watch's schema a second, lenient one for the objects that it cannot read. Such an object is still unreadable,
 * but has a fact of its latest version, which is enough to charge it and to remove its finalizer.
 */
export function withSalvage<F extends Fact>(schema: z.ZodType<F>, salvage: z.ZodType<F>): z.ZodType<F> {
  salvages.set(schema, salvage);
  return schema;
}

export function salvageOf<F extends Fact>(schema: z.ZodType<F>): z.ZodType<F> | undefined {
  return salvages.get(schema) as z.ZodType<F> | undefined;
}
