const key = "troupeObjectToInspect";
const byClass = new WeakMap<object, boolean>();

/** Whether an instance has `#private` members. JavaScript does not tell, and Node's inspector does. */
export function hasPrivateMembers(instance: object): boolean {
  const known = byClass.get(instance.constructor);
  if (known !== undefined) return known;
  // A session in this thread opens no port, and answers at once.
  const session = new (process.getBuiltinModule("node:inspector").Session)();
  let found = false;
  session.connect();
  Reflect.set(globalThis, key, instance);
  try {
    session.post("Runtime.evaluate", { expression: key }, (_, { result: { objectId = "" } }) =>
      session.post("Runtime.getProperties", { objectId, ownProperties: true }, (_, properties) => {
        const hasMethods = properties.internalProperties?.some(({ name }) => name === "[[PrivateMethods]]");
        found = hasMethods || Object(properties).privateProperties?.length > 0;
      }),
    );
  } finally {
    Reflect.deleteProperty(globalThis, key);
    session.disconnect();
  }
  byClass.set(instance.constructor, found);
  return found;
}
