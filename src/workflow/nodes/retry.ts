import type { RetryPolicy } from "../../llm/layer.js";
import { causeChain, type TroupeError } from "../../util/errors.js";
import type { Report } from "../file/report.js";
import type { ConfigOf } from "../file/schema.js";

/** ChatDev's five attempts. */
const defaultRetries = 4;
const defaultStatuses = [408, 409, 425, 429, 500, 502, 503, 504];
const defaultWords = ["rate limit", "temporarily unavailable", "timeout", "server disconnected", "connection reset"];
const typeOfStatus: Record<number, string> = {
  400: "BadRequestError",
  401: "AuthenticationError",
  403: "PermissionDeniedError",
  404: "NotFoundError",
  409: "ConflictError",
  422: "UnprocessableEntityError",
  429: "RateLimitError",
  503: "ServiceUnavailableError InternalServerError",
};

/** The names of the Python exceptions that correspond to this error. */
function exceptionNames({ code, status }: TroupeError): string[] {
  const own =
    status !== undefined
      ? `APIStatusError ${typeOfStatus[status] ?? (status >= 500 ? "InternalServerError" : "")}`
      : code === "MODEL_TIMEOUT"
        ? "APITimeoutError APIConnectionError TimeoutError ReadTimeout ConnectTimeout TransportError"
        : "APIConnectionError ConnectionError ConnectError ReadError RemoteProtocolError TransportError";
  return own.toLowerCase().split(" ");
}

export function retryPolicy({ retry }: ConfigOf<"agent">, report: Report): RetryPolicy {
  if (!retry) return { retries: (defaultCount, configured) => configured ?? Math.min(defaultCount, defaultRetries) };
  const { min_wait_seconds: minWait, max_wait_seconds: maxWait, retry_on_exception_types: types } = retry;
  if (maxWait < minWait)
    report.error(
      report.at(retry, "max_wait_seconds"),
      "INVALID_VALUE",
      `retry.max_wait_seconds (${maxWait}) is below min_wait_seconds (${minWait}). Raise it.`,
    );
  const { retry_on_status_codes: statuses = defaultStatuses, retry_on_error_substrings: words = defaultWords } = retry;
  return {
    retries: () => (retry.enabled ? retry.max_attempts - 1 : 0),
    minWait: minWait * 1000,
    maxWait: maxWait * 1000,
    applies(error, isRetryable) {
      const isAmong = (names: readonly string[], takesGeneral: boolean): boolean =>
        names.some(
          (name) =>
            exceptionNames(error).includes(name.toLowerCase()) ||
            (takesGeneral && /^(APIError|OpenAIError|Exception)$/i.test(name)),
        );
      if (isAmong(retry.non_retry_exception_types, true)) return false;
      // APIError also covers permanent errors, which a retry does not fix.
      if (types ? isAmong(types, isRetryable) : isRetryable) return true;
      if (error.code === "QUOTA_EXHAUSTED") return false;
      const errorTexts = causeChain(error).map(({ message }) => message.toLowerCase());
      return (
        statuses.includes(error.status ?? 0) ||
        words.some((word) => word !== "" && errorTexts.some((text) => text.includes(word.toLowerCase())))
      );
    },
  };
}
