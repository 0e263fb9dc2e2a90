/** Remembers one result for each immutable object, for as long as the other inputs keep their identity too. */
export class Cache<Value> {
  readonly #results = new WeakMap<object, { inputs: readonly unknown[]; value: Value }>();

  get(key: object, inputs: readonly unknown[], compute: () => Value): Value {
    const known = this.#results.get(key);
    if (known?.inputs.length === inputs.length && known.inputs.every((input, index) => input === inputs[index])) {
      return known.value;
    }
    const value = compute();
    this.#results.set(key, { inputs, value });
    return value;
  }
}

export function getOrInsert<Key, Value>(map: Map<Key, Value>, key: Key, compute: () => Value): Value {
  const value = map.get(key) ?? compute();
  map.set(key, value);
  return value;
}
