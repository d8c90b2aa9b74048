//! Every row against ECS's own wordings, and against the table in the manual.

use super::*;

const SECRET_WRAPPER: &str = "ResourceInitializationError: unable to pull secrets or registry auth: \
    execution resource retrieval failed: ";

/// The expected label, then what ECS says. `~` stands for `SECRET_WRAPPER`.
const STOPS: &str = r#"
wrong platform | CannotPullContainerError: pull image manifest has been retried 7 time(s): image Manifest does not contain descriptor matching platform 'linux/amd64'
wrong platform | CannotPullContainerError: no matching manifest for linux/arm64/v8 in the manifest list entries
wrong platform | CannotPullContainerError: no match for platform in manifest sha256:9f: not found
wrong platform | CannotStartContainerError: standard_init_linux.go:228: exec user process caused: exec format error
disk full | CannotPullContainerError: write /var/lib/docker/tmp/GetImageBlob111111111: no space left on device
logs denied | CannotStartContainerError: Error response from daemon: failed to initialize logging driver: failed to create Cloudwatch log group: AccessDeniedException: User: arn:aws:sts::1:assumed-role/r/i is not authorized to perform: logs:CreateLogGroup
logs unreachable | ResourceInitializationError: failed to validate logger args: The task cannot find the Amazon CloudWatch log group defined in the task definition. There is a connection issue between the task and Amazon CloudWatch. Check your network configuration. : signal: killed
logs unreachable | ResourceInitializationError: failed to validate logger args: : signal: killed
log configuration | ResourceInitializationError: unable to download firelens s3 config file: unable to download s3 config extra.conf from bucket b: AccessDenied: Access Denied
log group missing | ResourceInitializationError: failed to validate logger args: create stream has been retried 1 times: failed to create Cloudwatch log stream: ResourceNotFoundException: The specified log group does not exist. : exit status 1
log group missing | CannotStartContainerError: API error (500): failed to initialize logging driver: ResourceNotFoundException: The specified log group does not exist.
log configuration | ResourceInitializationError: failed to validate logger args: create stream has been retried 1 times: failed to create Cloudwatch log stream: MissingEndpoint: 'Endpoint' configuration is required for this service
environment file | ResourceInitializationError: failed to download env files: file download command: non empty error stream: AccessDenied: Access Denied
secret denied | ~unable to retrieve secrets from ssm: service call has been retried 1 time(s): AccessDeniedException: User: arn:aws:sts::1:assumed-role/r/1 is not authorized to perform: ssm:GetParameters on resource: arn:aws:ssm:r:1:parameter/db
secret denied | ~unable to get registry auth from asm: service call has been retried 1 time(s): AccessDeniedException: Access to KMS is not allowed
secret missing | ~unable to retrieve secret from asm: service call has been retried 1 time(s): failed to fetch secret arn:aws:secretsmanager:r:1:secret:accessdenied from secrets manager: ResourceNotFoundException: Secrets Manager can't find the specified secret.
secret missing | ~unable to retrieve secret from asm: service call has been retried 1 time(s): retrieved secret from Secrets Manager did not contain json key MY_SECRET
secret missing | ResourceInitializationError: invalid ssm parameters: /app/staging/dsn
secret missing | Fetching secret data from SSM Parameter Store in us-east-1: invalid parameters: /app/key
secret unreachable | ~unable to retrieve secret from asm: service call has been retried 5 time(s): failed to fetch secret arn:aws:secretsmanager:r:1:secret:db from secrets manager: RequestCanceled: request context canceled caused by: context deadline exceeded. Please check your task network configuration.
secret unreachable | ~unable to retrieve secrets from ssm: service call has been retried 5 time(s): RequestCanceled: request context canceled caused by: context deadli...
secret unreachable | ResourceInitializationError: unable to pull secrets or registry auth: unable to retrieve secrets from ssm: The task cannot pull secrets from AWS Systems Manager. There is a connection issue between the task and AWS Systems Manager Parameter Store.
secret unreadable | ~unable to retrieve secret from asm: service call has been retried 1 time(s): invalid character 'x' looking for beginning of value
image rate limit | CannotPullContainerError: ref pull has been retried 5 time(s): failed to copy: httpReadSeeker: failed open: unexpected status code https://registry-1.docker.io/v2/library/nginx/manifests/sha256:63: 429 Too Many Requests - Server message: toomanyrequests: You have reached your pull rate limit.
image rate limit | CannotPullContainerError: Error response from daemon: toomanyrequests: Rate exceeded
image denied | CannotPullContainerError: Error response from daemon: pull access denied for myapp, repository does not exist or may require 'docker login'
image denied | CannotPullContainerError: ref pull has been retried 1 time(s): failed to resolve reference: unexpected status code 403 Forbidden
image denied | CannotPullContainerError: Error response from daemon: Head https://1.dkr.ecr.us-east-1.amazonaws.com/v2/app/manifests/latest: no basic auth credentials
image denied | ~unable to retrieve ecr registry auth: service call has been retried 1 time(s): AccessDeniedException: User: arn:aws:sts::1:assumed-role/r/1 is not authorized to perform: ecr:GetAuthorizationToken on resource: *
registry unreachable | ~unable to retrieve ecr registry auth: service call has been retried 3 time(s): RequestError: send request failed caused by: Post https://api.ecr.us-east-1.amazonaws.com/: dial tcp 52.46.145.142:443: i/o timeout
registry unreachable | ResourceInitializationError: unable to pull secrets or registry auth: The task cannot pull registry auth from Amazon ECR: There is a connection issue between the task and Amazon ECR. Check your task network configuration.
registry unreachable | CannotPullContainerError: API error (500): Get https://1.dkr.ecr.us-east-1.amazonaws.com/v2/: net/http: request canceled while waiting for connection
registry unreachable | ResourceInitializationError: unable to pull secrets or registry auth: pull command failed: : signal: killed
image unpacking | CannotPullContainerError: ref pull has been retried 1 time(s): failed to extract layer sha256:1a: failed to get reader from content store: content digest sha256:2b: not found
image not found | CannotPullContainerError: pull image manifest has been retried 1 time(s): failed to resolve ref registry.example/accessdenied:v9: registry.example/accessdenied:v9: not found
image not found | CannotPullContainerError: Error response from daemon: manifest for busybox@sha256:0429 not found: manifest unknown: manifest unknown
image not found | CannotPullContainerError: API error (404): repository 1.dkr.ecr.us-east-1.amazonaws.com/app not found
image not found | CannotPullImageManifestError: Error response from daemon: manifest unknown: Requested image not found
image pull | CannotPullContainerError: ref pull has been retried 1 time(s): failed to copy: httpReaderSeeker: failed open: unexpected status code
mount reset | ResourceInitializationError: failed to invoke EFS utils commands to set up EFS volumes: stderr: mount.nfs4: Connection reset by peer
mount reset | Error response from daemon: create v: VolumeDriver.Create: mounting volume failed: Mount attempt 1/3 failed due to b'mount.nfs4: Connection reset by peer\n', wait 1 sec before next attempt.
mount denied | ResourceInitializationError: failed to invoke EFS utils commands to set up EFS volumes: stderr: b'mount.nfs4: access denied by server while mounting fs-1.efs.us-east-1.amazonaws.com:/' : unsuccessful EFS utils command execution; code: 32
directory missing | ResourceInitializationError: failed to invoke EFS utils commands to set up EFS volumes: stderr: b'mount.nfs4: mounting fs-1.efs.r.amazonaws.com:/grafana failed, reason given by server: No such file or directory' : unsuccessful EFS utils command execution; code: 32
file system unresolved | Resourceinitializationerror: failed to invoke EFS utils commands to set up EFS volumes: stderr: Failed to resolve "fs-1.efs.us-east-1.amazonaws.com" - check that your file system ID is correct, and ensure that the VPC has an EFS mount target for this file system ID.
file system unreachable | ResourceInitializationError: failed to invoke EFS utils commands to set up EFS volumes: stderr: Mount attempt 1/3 failed due to timeout after 15 sec, wait 0 sec before next attempt. b'mount.nfs4: mount system call failed'
volume | Error response from daemon: create v: VolumeDriver.Create: mounting volume failed: Error retrieving region. Please set the "region" parameter in the efs-utils configuration file.
volume | error while mounting volume '': get: no such volume
EBS volume | ECS timed out while configuring the EBS volume attachment to your Task
EBS volume | ECS failed to set up the EBS volume. Encountered IdempotentParameterMismatch
bind mount | CannotStartContainerError: ResourceInitializationError: failed to create new container runtime task: OCI runtime create failed: container_linux.go:349: starting container process caused "process_linux.go:449: container init caused \"rootfs_linux.go:58
bind mount | CannotStartContainerError: API error (500): oci runtime error: container_linux.go:247: starting container process caused "process_linux.go:359: container init caused \"rootfs_linux.go:54: mounting \"/opt/conf\" to rootfs
network setup | ResourceInitializationError: failed to configure ENI: failed to setup regular eni: netplugin failed with no error message
network setup | failed to setup network namespace: cni setup: invoke eni plugin failed: getInterfaceDeviceName engine: unable to get device with hardware address
network setup | add network failed: invalid MAC address
network interface | Unexpected EC2 error while attempting to attach network interface to instance
no free addresses | Unexpected EC2 error while attempting to Create Network Interface in subnet 'subnet-1': InsufficientFreeAddressesInSubnet
port in use | CannotStartContainerError: API error (500): driver failed programming external connectivity on endpoint ecs-web-1 (f1800b): Bind for 0.0.0.0:80 failed
Docker unreachable | CannotPullContainerError: error during connect: In the default daemon configuration on Windows, the docker client must be run with elevated privileges
runtime timeout | DockerTimeoutError: Could not transition to started; timed out after waiting 8m0s
wrong Windows version | Error response from daemon: hcs::CreateComputeSystem 9c3f: The container operating system does not match the host operating system.
not an image | CannotPullContainerError: unsupported media type application/vnd.in-toto+json
not an image | CannotPullContainerError: ref pull has been retried 1 time(s): failed to unpack image on snapshotter overlayfs: failed to extract layer sha256:c0: failed to get stream processor for application/vnd.in-toto+json: no processor for media-type: unknown
not an image | CannotPullContainerError: ref pull has been retried 1 time(s): failed to unpack image on snapshotter overlayfs: mismatched image rootfs and manifest layers
not an image | CannotPullContainerError: layers from manifest don't match image configuration
image unpacking | CannotPullContainerError: ref pull has been retried 1 time(s): wrong diff id calculated on extraction
image denied | CannotPullContainerError: denied: User: r is not authorized to perform: ecr:BatchGetImage on resource: arn:aws:ecr:r:2:repository/app because no resource-based policy allows the ecr:BatchGetImage action
quota reached | You've reached the limit on the number of tasks you can run concurrently
dependency failed | CannotStartContainerError:  dependency graph: failed to resolve container ordering dependency  [one(public.ecr.aws/u/sleep) (STOPPED->RUNNING) -  Exit: 1] for target [two(public.ecr.aws/u/sleep)  (NONE->RUNNING
log daemon | CannotStartContainerError: Error response from daemon: failed to initialize logging driver: dial unix /var/run/fluent.sock: connect: no such file or directory
log daemon | CannotStartContainerError: Error response from daemon: failed to initialize logging driver: dial tcp 127.0.0.1:514: connect: connection refused
log configuration | CannotStartContainerError: ResourceInitializationError: failed to initialize logging driver: failed to get fluentd log driver arguments: logging driver specified of container app, but no log configuration specified
network interface | Timeout waiting for network interface provisioning to complete.
not placed | TaskFailedToStart: RESOURCE:MEMORY
out of memory | Essential container in task exited OutOfMemoryError: Container killed due to memory usage (exit code 0)
cannot start | CannotStartContainerError: ResourceInitializationError: failed to create new container runtime task: runc create failed: exec: "serve": executable file not found in $PATH: unknown
target unhealthy | Task failed ELB health checks in (target-group arn:aws:elasticloadbalancing:r:1:targetgroup/web/1)
container unhealthy | Task failed container health checks
exit | Essential container in task exited (exit code 0)
exit | Essential container in task exited (exit code 10)
"#;

const UNMET: &str = "(service web) was unable to place a task because no container instance met \
    all of its requirements. ";

const NO_INSTANCE: &str = "(service web) was unable to place a task. Reason: \
    ResourceInitializationError: Unable to launch instance(s) for capacity provider fleet. ";

/// As `STOPS`, with `~` for `UNMET` and `^` for `NO_INSTANCE`.
const EVENTS: &str = r#"
no container instances | ~Reason: No Container Instances were found in your capacity provider.
no container instances | ~Reason: No Container Instances were found in your cluster.
not enough memory | ~The closest matching (container-instance 47) has insufficient memory available.
not enough CPU | ~The closest matching (container-instance 47) has insufficient CPU units available.
not enough GPUs | ~The closest matching (container-instance 47) has insufficient GPU resource available.
port in use | ~The closest matching (container-instance 47) is already using a port required by your task.
no network interface | ~The closest matching (container-instance 47) encountered error "RESOURCE:ENI".
missing attribute | ~The closest matching (container-instance 47) is missing an attribute required by your task.
agent disconnected | ~The closest matching (container-instance 47) encountered error "AGENT".
quota reached | (service web) was unable to place a task. Reason: You’ve reached the limit on the number of vCPUs you can run concurrently.
quota reached | (service web) was unable to place a task. Reason: The requested MEMORY configuration is above your limit.
quota reached | (service web) was unable to place a task. Reason: You've reached the limit on the number of spot tasks you can run concurrently.
quota reached | (service web) was unable to place a task because your account is currently blocked.
too many provisioning | (service web) was unable to place a task. Reason: Tasks provisioning capacity limit exceeded.
capacity unavailable | (service web) was unable to place a task. Reason: Capacity is unavailable at this time. Please try again later or in a different availability zone.
cannot place tasks | (service web) was unable to place a task. Reason: Internal error.
role not assumable | (service web) failed to launch a task with (error ECS was unable to assume the role 'arn:aws:iam::1:role/task' that was provided for this task.).
cannot launch tasks | (service web) failed to launch a task with (error The subnet ID 'subnet-1' does not exist).
no room to roll | (service web) was unable to stop or start tasks during a deployment because of the service deployment configuration.
target unhealthy | (service web) (port 80) is unhealthy in (target-group arn:aws:elasticloadbalancing:r:1:targetgroup/web/1) due to (reason Request timed out).
tasks protected | (service web) was unable to reach steady state because (taskSet ecs-svc/1) was unable to scale in due to (reason 2 tasks under protection).
targets unregistered | (service web) failed to register targets in (target-group arn:aws:elasticloadbalancing:r:1:targetgroup/web/1) with (error The following targets are not in the target group VPC 'vpc-1': 'i-1')
cannot deregister | (service web) failed to deregister targets in (target-group arn:aws:elasticloadbalancing:r:1:targetgroup/web/1) with (error User: arn:aws:sts::1:assumed-role/service.s2/ecs is not authorized to perform: sts:AssumeRole on resource: arn:aws:iam::1:role/service)
instance launch denied | ^UnauthorizedOperation: You are not authorized to perform this operation. User: arn:aws:sts::1:assumed-role/infrastructure/ECSManagedInstances is not authorized to perform: iam:PassRole on resource: arn:aws:iam::1:role/instance because no identity-based policy allows the iam:PassRole action.
instance launch denied | ^UnauthorizedOperation: User: arn:aws:sts::1:assumed-role/infrastructure/ECSManagedInstances is not authorized to perform: ec2:RunInstances on resource: arn:aws:ec2:r:1:instance/* with an explicit deny in a service control policy
quota reached | ^MaxSpotInstanceCountExceeded: Max spot instance count exceeded.
quota reached | ^VcpuLimitExceeded: You have requested more vCPU capacity than your current limit.
capacity unavailable | ^UnfulfillableCapacity: Unable to fulfill capacity due to your request configuration. Please adjust your request and try again.
capacity unavailable | ^InsufficientInstanceCapacity: There is not enough capacity.
cannot launch instances | ^InvalidParameterValue
role not assumable | (service web) was unable to place a task. Reason: ECS was unable to assume the configured ECS Infrastructure Role 'arn:aws:iam::1:role/infrastructure'.
ECS throttled | (service web) operations are being throttled. Will try again later.
"#;

/// A part of the advice, then the line.
const LOG_LINES: &str = r#"
not for this platform | standard_init_linux.go:219: exec user process caused: exec format error
not for this platform | exec /usr/bin/java: exec format error
interpreter is missing | exec /entrypoint.sh: no such file or directory
interpreter is missing | standard_init_linux.go:211: exec user process caused "no such file or directory"
may not be run | exec /app/start: permission denied
A command is missing | /start.sh: line 4: gunicorn: command not found
resolve its upstream | nginx: [emerg] host not found in upstream "api" in /etc/nginx/conf.d/default.conf:5
may not listen | listen tcp :80: bind: permission denied
port is taken | Error: listen EADDRINUSE: address already in use :::3000
is read-only | mkdir() "/var/cache/nginx/client_temp" failed (30: Read-only file system)
heap is full | java.lang.OutOfMemoryError: Java heap space
no AWS credentials | botocore.exceptions.NoCredentialsError: Unable to locate credentials
"#;

/// Checks each sample, and that every row is the answer to one of them.
fn check(table: &'static [Cause], samples: &str, wrapper: &str) {
    let mut reached = Vec::new();
    for (label, text) in samples.lines().filter_map(|line| line.split_once(" | ")) {
        let cause = classify(table, &text.replace('~', wrapper).replace('^', NO_INSTANCE));
        assert_eq!(cause.map(|cause| cause.label), Some(label), "{text}");
        reached.extend(cause);
    }
    for cause in table {
        assert!(reached.contains(&cause), "no sample reaches {:?}", cause.headline);
    }
}

#[test]
fn stop_reasons_are_classified_on_their_innermost_cause() {
    check(TASK_CAUSES, STOPS, SECRET_WRAPPER);
}

#[test]
fn service_events_are_classified() {
    check(EVENT_CAUSES, EVENTS, UNMET);
    assert_eq!(classify(EVENT_CAUSES, "(service web) has reached a steady state."), None);
}

#[test]
fn log_lines_are_classified_and_the_newest_decides() {
    let mut reached = Vec::new();
    for (part, line) in LOG_LINES.lines().filter_map(|line| line.split_once(" | ")) {
        let advice = log_advice(&[line.to_owned()]).unwrap();
        assert!(advice.contains(part), "{line}");
        reached.push(advice);
    }
    assert!(LOG_CAUSES.iter().all(|cause| reached.contains(&cause.advice)));
    let lines =
        ["sh: tput: command not found", "Java heap space", "open /a: no such file or directory"];
    assert!(log_advice(&lines.map(String::from)).unwrap().contains("heap is full"));
}

#[test]
fn an_event_that_wraps_a_tasks_failure_is_that_failure() {
    let label = |text: &str| classify_event(text).unwrap().label;
    let unplaced = "(service web) was unable to place a task. Reason: ";
    assert_eq!(
        label(&format!("{unplaced}CannotPullContainerError: pull access denied")),
        "image denied"
    );
    assert_eq!(label(&format!("{NO_INSTANCE}UnauthorizedOperation: no")), "instance launch denied");
}

#[test]
fn the_manual_lists_exactly_these_causes() {
    let events = EVENT_CAUSES.iter().chain([&EMPTY_DAEMON, &UNKNOWN_EVENT]);
    let states = [&DEPENDENCY, &AGENT, &NOT_READY, &PROVISIONING, &NOT_STARTING, &UNKNOWN_STOP];
    let mut causes: Vec<_> = TASK_CAUSES.iter().chain(states).chain(events).collect();
    causes.sort_by_key(|cause| cause.effect as u8);
    let mut expected = Vec::new();
    for group in causes.chunk_by(|a, b| a.effect == b.effect) {
        expected.push(format!("### {:?}", group[0].effect));
        expected.extend(group.iter().map(|it| format!("| {} | {} |", it.headline, it.next_step)));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/failure-causes.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let is_row = |line: &str| line.starts_with("| ") && !line.starts_with("| Cause |");
    let listed: Vec<_> = manual.lines().filter(|it| is_row(it) || it.starts_with("### ")).collect();
    assert!(listed == expected, "the tables should read:\n{}", expected.join("\n"));
}
