import type { CSSProperties } from "react";
import type { RunModel } from "../state/model.js";

/** Goes with the class "tinted", which makes the actor's colours of it. */
export const tintOf = (hue: number) => ({ "--hue": hue, "--chroma": hue < 0 ? 0 : 1 }) as CSSProperties;
export const tint = (model: RunModel, actor: string): CSSProperties => tintOf(model.actor(actor).hue);
export const nameOf = (actor: string): string => actor || "Input";

export function Avatar({ model, actor }: { model: RunModel; actor: string }) {
  const [initial] = /[\p{L}\p{N}]/u.exec(model.nodes.get(actor)?.label ?? nameOf(actor)) ?? ["·"];
  return (
    <span className="avatar tinted" style={tint(model, actor)} aria-hidden>
      {initial.toUpperCase()}
    </span>
  );
}

export function ActorName({ model, actor }: { model: RunModel; actor: string }) {
  return (
    <span className="actor-name tinted" style={tint(model, actor)} title={nameOf(actor)}>
      {nameOf(actor)}
    </span>
  );
}
