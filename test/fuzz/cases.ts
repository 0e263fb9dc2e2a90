import fc from "fast-check";

/** The same cases on each run, unless TENDER_FUZZ_SEED asks for others. A failure prints its seed. */
export const RUNS = { seed: Number(process.env.TENDER_FUZZ_SEED ?? 1), numRuns: 500 };

export const check = (...property) => fc.assert(fc.property(...property), RUNS);

/** Text made of these pieces, which gets much further into a parser than random characters do. */
export const soupOf = (pieces, maxLength = 8) =>
  fc.string({ unit: fc.constantFrom(...pieces), maxLength, size: "max" });
