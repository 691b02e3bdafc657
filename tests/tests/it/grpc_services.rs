//! The standard gRPC services: health, and both versions of reflection.

use futures_util::stream;
use prost::Message;
use prost_types::FileDescriptorProto;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use waffo_tests::Bridge;

const EVENT_SERVICE: &str = "waffo.bridge.v1.EventService";

#[tokio::test]
async fn health_reports_the_server_and_the_service() {
    let bridge = Bridge::start().await;
    let mut health = HealthClient::new(bridge.channel().await);
    for service in ["", EVENT_SERVICE] {
        let response = health.check(HealthCheckRequest { service: service.into() }).await.unwrap();
        assert_eq!(response.get_ref().status(), ServingStatus::Serving, "{service:?}");
    }
}

/// The two versions are the same protocol under different types.
macro_rules! reflection_test {
    ($name:ident, $version:ident) => {
        #[tokio::test]
        async fn $name() {
            use tonic_reflection::pb::$version::ServerReflectionRequest;
            use tonic_reflection::pb::$version::server_reflection_client::ServerReflectionClient;
            use tonic_reflection::pb::$version::server_reflection_request::MessageRequest as Ask;
            use tonic_reflection::pb::$version::server_reflection_response::MessageResponse as Answer;

            let bridge = Bridge::start().await;
            let mut client = ServerReflectionClient::new(bridge.channel().await);
            let mut ask = async |question| {
                let request =
                    ServerReflectionRequest { host: String::new(), message_request: Some(question) };
                let mut answers = client.server_reflection_info(stream::iter([request])).await.unwrap();
                answers.get_mut().message().await.unwrap().unwrap().message_response.unwrap()
            };

            let Answer::ListServicesResponse(list) = ask(Ask::ListServices(String::new())).await else {
                panic!("no list of services")
            };
            for name in [EVENT_SERVICE, "grpc.health.v1.Health"] {
                assert!(list.service.iter().any(|service| service.name == name), "{list:?}");
            }

            // A client needs the service's file and, in turn, all that it imports.
            let mut questions = vec![Ask::FileContainingSymbol(EVENT_SERVICE.into())];
            let mut packages = Vec::new();
            while let Some(question) = questions.pop() {
                let Answer::FileDescriptorResponse(files) = ask(question.clone()).await else {
                    panic!("no answer to {question:?}")
                };
                let file = FileDescriptorProto::decode(&*files.file_descriptor_proto[0]).unwrap();
                packages.push(file.package().to_owned());
                questions.extend(file.dependency.into_iter().map(Ask::FileByFilename));
            }
            assert!(packages.iter().any(|package| package == "waffo.events.v1"), "{packages:?}");
        }
    };
}

reflection_test!(reflection_v1_describes_the_whole_api, v1);
reflection_test!(reflection_v1alpha_describes_the_whole_api, v1alpha);
