// OpenTelemetry spans, where the application has a tracer. They hold no conversation text.

type Attributes = Record<string, string | number | undefined>;

const loading = import("@opentelemetry/api").catch(() => undefined);

/** A span that ends now. Only afterwards is it known whether a request was a compaction. */
export async function recordSpan(
  name: string,
  startTime: number,
  session: string,
  ours: Attributes,
  failure?: string,
): Promise<void> {
  const api = await loading;
  if (!api) {
    return;
  }
  const attributes = Object.fromEntries(Object.entries(ours).map(([key, value]) => [`throughline.${key}`, value]));
  const span = api.trace.getTracer("throughline-ai").startSpan(name, { startTime, attributes });
  span.setAttribute("gen_ai.conversation.id", session);
  if (failure !== undefined) {
    span.setStatus({ code: api.SpanStatusCode.ERROR }).setAttribute("error.type", failure);
  }
  span.end();
}
