//! gRPC callouts. The SDK's dispatcher drops the answer to any call that its own panicking wrappers
//! did not make, so `seawall-trim` gives these exports the names of the SDK's.

use prost::Message;
use seawall_core::callout::{CallEvent, CallId, Method};
use seawall_core::host::HostResult;

use crate::contexts::runtime_of;
use crate::{abi, pairs};

const RECEIVE_BUFFER: u32 = 5;
const STATUS_INTERNAL: u8 = 13;

/// `envoy.config.core.v3.GrpcService`. A bare cluster name is tried as one of these first, and
/// some names then abort Envoy.
#[derive(Message)]
struct GrpcService {
    #[prost(message, required, tag = "1")]
    envoy_grpc: EnvoyGrpc,
}

#[derive(Message)]
struct EnvoyGrpc {
    #[prost(string, tag = "1")]
    cluster_name: String,
    /// Defaults to the cluster's name, which in Istio is no valid authority.
    #[prost(string, tag = "2")]
    authority: String,
}

pub fn begin(cluster: &str, method: Method, call: Option<(&[u8], u32)>) -> HostResult<CallId> {
    let host = cluster.rsplit('|').next().unwrap_or(cluster);
    let authority = host.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "-");
    let target = GrpcService { envoy_grpc: EnvoyGrpc { cluster_name: cluster.into(), authority } }.encode_to_vec();
    let metadata = pairs::encode(&method.metadata.iter().copied().collect());
    abi::grpc_begin(&target, method.service, method.name, &metadata, call).map(CallId)
}

#[unsafe(no_mangle)]
extern "C" fn seawall_on_grpc_receive(root: u32, token: u32, length: usize) {
    let message = abi::buffer(RECEIVE_BUFFER, length);
    let event = message.map_or(CallEvent::Closed(STATUS_INTERNAL), CallEvent::Message);
    runtime_of(root).with(|runtime| runtime.on_call(CallId(token), event));
}

#[unsafe(no_mangle)]
extern "C" fn seawall_on_grpc_close(root: u32, token: u32, status: u32) {
    let event = CallEvent::Closed(status.try_into().unwrap_or(STATUS_INTERNAL));
    runtime_of(root).with(|runtime| runtime.on_call(CallId(token), event));
}
