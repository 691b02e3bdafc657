//! `groups`: lists and manages consumer groups.

use std::time::Duration;

use waffo_proto::bridge::v1::*;

use super::arguments::{self, Filters};
use super::client::{Admin, Connection};
use super::output::{self, say};
use super::paging;
use crate::wording;

#[derive(clap::Args)]
pub struct Groups {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List groups with their lag and failures (the default)
    List,
    /// Create a group
    Create {
        /// Up to 64 letters, digits, dots, hyphens and underscores
        name: String,
        /// Where it starts: earliest, latest, a cursor or a time
        #[arg(long, value_name = "PLACE", value_parser = arguments::place)]
        from: Start,
        #[command(flatten)]
        filters: Filters,
        #[command(flatten)]
        policy: Policy,
    },
    /// Change a group's retries or deadline; what is not given stays as it is
    Update {
        /// The group
        name: String,
        #[command(flatten)]
        policy: Policy,
    },
    /// Hand out nothing new until it is resumed
    Pause {
        /// The group
        name: String,
    },
    /// Let a paused group go on
    Resume {
        /// The group
        name: String,
    },
    /// Deliver everything from an earlier place again
    Rewind {
        /// The group
        name: String,
        /// earliest, a cursor, or a time such as 2026-03-01T10:00:00Z, 2026-03-01 or 2h (ago)
        #[arg(long, value_name = "PLACE", value_parser = arguments::place)]
        to: Start,
    },
    /// Delete a group and its delivery log; events stay
    Delete {
        /// The group
        name: String,
    },
}

#[derive(clap::Args, Default)]
struct Policy {
    /// The wait before each retry, or "none" [a new group's default: 30s,1m,4m,30m,4h,8h,8h]
    #[arg(long, value_name = "WAITS", value_parser = retry_schedule)]
    retries: Option<RetrySchedule>,
    /// How long a member has to settle or extend a delivery [a new group's default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    deadline: Option<prost_types::Duration>,
}

fn duration(text: &str) -> anyhow::Result<prost_types::Duration> {
    Ok(humantime::parse_duration(text.trim())?.try_into()?)
}

fn retry_schedule(text: &str) -> anyhow::Result<RetrySchedule> {
    let waits =
        if text == "none" { Vec::new() } else { text.split(',').map(duration).collect::<Result<_, _>>()? };
    Ok(RetrySchedule { waits })
}

impl Groups {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut admin = self.connection.admin().await?;
        let groups = match self.command.unwrap_or(Command::List) {
            Command::List => list(&mut admin).await?,
            Command::Create { name, from, filters: Filters { accounts, kinds }, policy } => {
                let (retry_schedule, ack_deadline) = (policy.retries, policy.deadline);
                let request = CreateGroupRequest {
                    name,
                    start: Some(from),
                    accounts,
                    kinds,
                    retry_schedule,
                    ack_deadline,
                };
                Vec::from_iter(admin.create_group(request).await?.into_inner().group)
            }
            Command::Update { name, policy } => update(&mut admin, name, None, policy).await?,
            Command::Pause { name } => update(&mut admin, name, Some(true), Policy::default()).await?,
            Command::Resume { name } => update(&mut admin, name, Some(false), Policy::default()).await?,
            Command::Rewind { name, to } => Vec::from_iter(
                admin
                    .rewind_group(RewindGroupRequest { name, to: Some(to), ..Default::default() })
                    .await?
                    .into_inner()
                    .group,
            ),
            Command::Delete { name } => {
                let deleted = admin.delete_group(DeleteGroupRequest { name: name.clone() }).await?;
                return if self.json {
                    output::print_json(deleted.get_ref())
                } else {
                    Ok(say!("Deleted {name}.")?)
                };
            }
        };
        if self.json {
            return output::print_json(&ListGroupsResponse { groups, ..Default::default() });
        }
        let header = [
            "GROUP",
            "STATE",
            "MEMBERS",
            "LAG",
            "OLDEST UNACKED",
            "FAILED",
            "EXHAUSTED",
            "ACCOUNTS",
            "KINDS",
            "ATTEMPTS",
            "DEADLINE",
        ];
        output::print_table(header, groups.into_iter().map(cells), wording::NO_GROUPS)
    }
}

async fn list(admin: &mut Admin) -> anyhow::Result<Vec<Group>> {
    paging::collect_all(async |page_size, page_token| {
        let page = admin.list_groups(ListGroupsRequest { page_size, page_token }).await?.into_inner();
        Ok((page.groups, page.next_page_token))
    })
    .await
}

async fn update(
    admin: &mut Admin,
    name: String,
    paused: Option<bool>,
    policy: Policy,
) -> anyhow::Result<Vec<Group>> {
    let request =
        UpdateGroupRequest { name, paused, retry_schedule: policy.retries, ack_deadline: policy.deadline };
    Ok(Vec::from_iter(admin.update_group(request).await?.into_inner().group))
}

fn cells(group: Group) -> [String; 11] {
    let deadline =
        group.ack_deadline.and_then(|deadline| Duration::try_from(deadline).ok()).unwrap_or_default();
    [
        group.name,
        if group.paused { "paused" } else { "running" }.to_owned(),
        group.members.len().to_string(),
        group.lag.to_string(),
        output::time(group.oldest_unacknowledged_time),
        group.failed.to_string(),
        group.exhausted.to_string(),
        group.accounts.join(","),
        output::list_or_all(&group.kinds),
        (group.retry_schedule.unwrap_or_default().waits.len() + 1).to_string(),
        humantime::format_duration(deadline).to_string(),
    ]
}
