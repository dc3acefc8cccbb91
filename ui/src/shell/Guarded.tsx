import { Component, type ReactNode } from "react";
import { messageOf } from "../api";
import { Button, EmptyState } from "../ui";

/** Keeps a pane that can't be drawn from blanking the whole window. */
export class Guarded extends Component<{ children: ReactNode }, { failure?: string }> {
  state: { failure?: string } = {};

  static getDerivedStateFromError(error: unknown): { failure: string } {
    return { failure: messageOf(error) };
  }

  render(): ReactNode {
    if (this.state.failure === undefined) return this.props.children;
    const retry = <Button onClick={() => this.setState({ failure: undefined })}>Try again</Button>;
    return (
      <EmptyState icon="circle-alert" title="This can't be shown" actions={retry}>
        Your edits are kept. {this.state.failure}
      </EmptyState>
    );
  }
}
