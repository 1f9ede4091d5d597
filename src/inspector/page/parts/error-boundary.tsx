import { Component, type ReactNode } from "react";

interface Props {
  fallback(error: unknown): ReactNode;
  children: ReactNode;
}

/** Keeps a library's failure on odd input from taking down the whole page. */
export class ErrorBoundary extends Component<Props, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown) {
    return { error };
  }

  override render(): ReactNode {
    return "error" in this.state ? this.props.fallback(this.state.error) : this.props.children;
  }
}
