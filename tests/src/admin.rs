//! The operator's calls: groups and the delivery log.

use std::time::Duration;

use tonic::transport::Channel;
use waffo_proto::bridge::v1::admin_service_client::AdminServiceClient;
use waffo_proto::bridge::v1::*;

use crate::bridge::Bridge;
use crate::patience::soon;
use crate::subscriber::earliest;

impl Bridge {
    pub async fn admin(&self) -> AdminServiceClient<Channel> {
        AdminServiceClient::new(self.channel().await)
    }

    /// Creates a group that starts at the first event.
    pub async fn create_group(&self, name: &str, waits: &[Duration], ack_deadline: Duration) {
        let span = |span: &Duration| (*span).try_into().expect("a short duration");
        let request = CreateGroupRequest {
            name: name.to_owned(),
            start: earliest().start,
            retry_schedule: Some(RetrySchedule { waits: waits.iter().map(span).collect() }),
            ack_deadline: Some(span(&ack_deadline)),
            ..CreateGroupRequest::default()
        };
        self.admin().await.create_group(request).await.expect("a new group");
    }

    pub async fn group(&self, name: &str) -> Group {
        self.group_when(name, |_| true).await
    }

    /// Waits until the group stands as `wanted`.
    pub async fn group_when(&self, name: &str, wanted: impl Fn(&Group) -> bool) -> Group {
        let mut admin = self.admin().await;
        soon("a group's standing", async {
            loop {
                let groups = admin.list_groups(ListGroupsRequest::default()).await.expect("the groups");
                let group = groups.into_inner().groups.into_iter().find(|group| group.name == name);
                match group.expect("a group of that name") {
                    group if wanted(&group) => return group,
                    _ => tokio::time::sleep(Duration::from_millis(20)).await,
                }
            }
        })
        .await
    }

    /// Every matching row of the delivery log, read in pages of `page_size`.
    pub async fn deliveries(&self, filter: DeliveryFilter, page_size: u32) -> Vec<DeliveryRecord> {
        let (mut admin, mut rows) = (self.admin().await, Vec::new());
        let mut request =
            ListDeliveriesRequest { filter: Some(filter), page_size, page_token: String::new() };
        loop {
            let page = admin.list_deliveries(request.clone()).await.expect("a page").into_inner();
            rows.extend(page.deliveries);
            if page.next_page_token.is_empty() {
                return rows;
            }
            request.page_token = page.next_page_token;
        }
    }
}
