// A value outside the component tree, which components can follow.
import { useLayoutEffect, useState } from "preact/hooks";

export class Store<T> {
  #value: T;
  #listeners = new Set<() => void>();

  constructor(value: T) {
    this.#value = value;
  }

  get value(): T {
    return this.#value;
  }

  set(value: T): void {
    if (value === this.#value) return;
    this.#value = value;
    for (const listener of [...this.#listeners]) listener();
  }

  /** Returns what ends the subscription. */
  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, setSeen] = useState(store.value);
  useLayoutEffect(() => {
    setSeen(store.value);
    return store.subscribe(() => setSeen(store.value));
  }, [store]);
  return store.value;
}

/** Kept in the browser and shared by its tabs. Where storage is forbidden, it lasts as long as the page. */
export function remembered(key: string): Store<string | null> {
  const store = new Store<string | null>(null);
  try {
    store.set(localStorage.getItem(key));
  } catch {
    return store;
  }
  store.subscribe(() => (store.value === null ? localStorage.removeItem(key) : localStorage.setItem(key, store.value)));
  addEventListener("storage", () => store.set(localStorage.getItem(key)));
  return store;
}
