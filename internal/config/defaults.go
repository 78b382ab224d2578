package config

import (
	"net"
	"time"
)

const defaultHTTPPort, defaultRPCPort = 4646, 4647

// Default returns the settings of an agent that has no config.
func Default() *Config {
	return &Config{
		Region:            "global",
		Datacenter:        "dc1",
		BindAddr:          "0.0.0.0",
		Ports:             Ports{HTTP: defaultHTTPPort, RPC: defaultRPCPort, Serf: defaultSerfPort},
		LogLevel:          "INFO",
		Limits:            Limits{HTTPMaxConnsPerClient: 100, HTTPSHandshakeTimeout: 5 * time.Second, RPCMaxConnsPerClient: 10_000, RPCHandshakeTimeout: 5 * time.Second},
		LogRotateDuration: 24 * time.Hour,
		Consul:            defaultConsul(),
		Vault:             defaultVault(),
		UI:                UI{Enabled: true, ShowCLIHints: true},
		Telemetry:         Telemetry{CollectionInterval: time.Second, InMemoryCollectionInterval: 10 * time.Second, FilterDefault: true},
		Autopilot: Autopilot{
			CleanupDeadServers: true, LastContactThreshold: 200 * time.Millisecond, MaxTrailingLogs: 250, ServerStabilizationTime: 10 * time.Second,
		},
		ACL: ACL{
			TokenTTL: 30 * time.Second, PolicyTTL: 30 * time.Second, RoleTTL: 30 * time.Second,
			TokenMinExpirationTTL: time.Minute, TokenMaxExpirationTTL: 24 * time.Hour,
		},
		Server: Server{
			RaftMultiplier:         1,
			Snapshots:              Snapshots{Interval: time.Hour, Retain: 24},
			HeartbeatGrace:         10 * time.Second,
			MinHeartbeatTTL:        10 * time.Second,
			MaxHeartbeatsPerSecond: 50,
			FailoverHeartbeatTTL:   5 * time.Minute,
			MassSilence:            MassSilence{Share: 0.5, MinNodes: 10, Interval: 30 * time.Second},
			ClientIntroduction:     ClientIntroduction{Enforcement: EnforceWarn, DefaultIdentityTTL: 5 * time.Minute, MaxIdentityTTL: 30 * time.Minute},
			Search:                 Search{FuzzyEnabled: true, LimitQuery: 20, LimitResults: 100, MinTermLength: 2},
			EnableEventBroker:      true,
			EventBufferSize:        100,
			NodeGCThreshold:        24 * time.Hour,
			JobGCInterval:          5 * time.Minute,
			JobGCThreshold:         4 * time.Hour,
			EvalGCThreshold:        time.Hour,
			BatchEvalGCThreshold:   24 * time.Hour,
			DeploymentGCThreshold:  time.Hour,
			ACLTokenGCThreshold:    time.Hour,
			DefaultSchedulerConfig: Scheduler{
				SchedulerAlgorithm: "binpack",
				PreemptionConfig:   Preemption{SystemSchedulerEnabled: true},
			},
			JobMaxPriority:     100,
			JobDefaultPriority: 50,
			JobMaxCount:        50000,
			JobMaxSourceSize:   1e6,
			JobTrackedVersions: 6,

			CSIPluginGCThreshold:      time.Hour,
			CSIVolumeClaimGCInterval:  5 * time.Minute,
			CSIVolumeClaimGCThreshold: time.Hour,

			RootKeyGCInterval:        10 * time.Minute,
			RootKeyGCThreshold:       time.Hour,
			RootKeyRotationThreshold: 720 * time.Hour,
		},
		Client: Client{
			NodePool:              "default",
			NoHostUUID:            true,
			MinDynamicPort:        20000,
			MaxDynamicPort:        32000,
			MaxKillTimeout:        30 * time.Second,
			GCInterval:            time.Minute,
			GCDiskUsageThreshold:  80,
			GCInodeUsageThreshold: 70,
			GCMaxAllocs:           50,
			GCParallelDestroys:    2,
			Template:              defaultTemplate(),
			Artifact:              defaultArtifact(),

			CNIPath:                        "/opt/cni/bin",
			CNIConfigDir:                   "/opt/cni/config",
			BridgeNetworkName:              "nomad",
			BridgeNetworkSubnet:            "172.26.64.0/20",
			BindWildcardDefaultHostNetwork: true,
		},
	}
}

// Dev returns the settings of a cluster in one process, on loopback, with raw_exec on.
// If DataDir is still empty after Load, the caller gives it a temporary folder before Resolve.
func Dev() *Config {
	c := Default()
	c.DevMode = true
	c.BindAddr = "127.0.0.1"
	c.LogLevel = "DEBUG"
	c.EnableDebug = true
	c.Telemetry.PrometheusMetrics, c.Telemetry.PublishNodeMetrics, c.Telemetry.PublishAllocationMetrics = true, true, true
	c.Server.Enabled = true
	c.Server.BootstrapExpect = 1
	c.Client.Enabled = true
	c.Client.NetworkInterface = loopbackInterface()
	c.Client.Options = Options{rawExecOption: "true"}
	c.Client.GCInterval = 10 * time.Minute
	c.Client.GCDiskUsageThreshold = 99
	c.Client.GCInodeUsageThreshold = 99
	return c
}

func loopbackInterface() string {
	interfaces, _ := net.Interfaces() // if there is no list, the node reports that when it looks for "lo"
	for _, candidate := range interfaces {
		if candidate.Flags&net.FlagLoopback != 0 {
			return candidate.Name
		}
	}
	return "lo"
}
