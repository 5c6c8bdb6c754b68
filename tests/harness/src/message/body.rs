//! Plays a script as an HTTP body.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::HeaderMap;
use hyper::body::{Frame, Incoming};
use tokio::sync::mpsc;

use crate::{Error, Gate};

pub(crate) type Body = http_body_util::combinators::BoxBody<Bytes, Error>;
type Sent = Result<Frame<Bytes>, Error>;

/// Hyper and Envoy drop unflushed bytes on a reset, so a cut waits for those before it to leave.
const FLUSH_TIME: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Send(Bytes),
    Wait(Gate),
    Pause(Duration),
    CutOff,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Script {
    pub start: Bytes,
    pub steps: Vec<Step>,
    pub trailers: HeaderMap,
}

impl Script {
    /// Plays the script, after relaying `echoed`. `guard` is dropped when the body ends.
    pub fn play(self, echoed: Option<Incoming>, guard: impl Send + 'static) -> Body {
        if echoed.is_none() && self.steps.is_empty() && self.trailers.is_empty() {
            return Full::new(self.start).map_err(Error::from).boxed();
        }
        let (sender, receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            tokio::select! {
                _ = self.send(echoed, &sender) => {}
                () = sender.closed() => {}
            }
            drop(guard);
        });
        Streamed(receiver).boxed()
    }

    async fn send(self, echoed: Option<Incoming>, to: &mpsc::Sender<Sent>) -> Option<()> {
        if let Some(mut body) = echoed {
            while let Some(frame) = body.frame().await {
                // A body often ends with an empty frame. Envoy takes two in a row for a flood.
                if !frame.as_ref().is_ok_and(|frame| frame.data_ref().is_some_and(Bytes::is_empty)) {
                    to.send(frame.map_err(Error::from)).await.ok()?;
                }
            }
        }
        let start = (!self.start.is_empty()).then_some(Step::Send(self.start));
        for step in start.into_iter().chain(self.steps) {
            match step {
                Step::Send(chunk) => to.send(Ok(Frame::data(chunk))).await.ok()?,
                Step::Wait(gate) => gate.pass().await,
                Step::Pause(time) => tokio::time::sleep(time).await,
                Step::CutOff => {
                    tokio::time::sleep(FLUSH_TIME).await;
                    return to.send(Err("the script cut the body off".into())).await.ok();
                }
            }
        }
        if !self.trailers.is_empty() {
            to.send(Ok(Frame::trailers(self.trailers))).await.ok()?;
        }
        Some(())
    }
}

struct Streamed(mpsc::Receiver<Sent>);

impl hyper::body::Body for Streamed {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Sent>> {
        self.0.poll_recv(context)
    }
}
