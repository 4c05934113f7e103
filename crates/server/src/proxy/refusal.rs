//! The proxy's own errors.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

/// An error that is ours and not the upstream's. It holds no conversation text.
#[derive(Debug)]
pub(super) struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let message = message.into();
        tracing::warn!(status = status.as_u16(), "{message}");
        Self { status, message }
    }

    pub fn unarchived() -> Self {
        let message = "the archive is unavailable, and the request does not fit the window uncompacted; try again";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    /// One shape that the clients of all formats read.
    pub fn json(&self) -> Value {
        let kind = match self.status {
            StatusCode::UNAUTHORIZED => "authentication_error",
            StatusCode::FORBIDDEN => "permission_error",
            StatusCode::PAYLOAD_TOO_LARGE => "request_too_large",
            status if status.is_server_error() => "api_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": format!("throughline: {}", self.message)}})
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.json())).into_response();
        if self.status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("2"));
            response.headers_mut().insert("x-should-retry", HeaderValue::from_static("true"));
        }
        response
    }
}
