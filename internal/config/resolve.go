package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Resolve is the last step, after files and flags. It fills in address templates, derives
// the addresses and folders that were not set, and checks the result. The error lists every
// fault found, one a line. Resolve creates nothing on disk.
func (c *Config) Resolve() error {
	r := resolver{Config: c}
	r.name()
	r.folders()
	r.addresses()
	r.checkAgent()
	r.security()
	r.leaving()
	r.consul()
	r.vault()
	r.ui()
	r.syslog()
	r.telemetry()
	r.audit()
	if c.Server.Enabled {
		r.checkServer()
	}
	if c.Client.Enabled {
		r.servers()
		r.interfaces()
		r.rawExec()
		r.checkClient()
	}
	return errors.Join(r.errs...)
}

type resolver struct {
	*Config
	errs    []error
	foundIP string // the host's own address, which is slow to find
}

// describe starts a message with a key and, if a file set it, the place.
func (r *resolver) describe(key, format string, args ...any) string {
	message := key + " " + fmt.Sprintf(format, args...)
	if at, ok := r.origins[key]; ok {
		return fmt.Sprintf("%s: %s", at, message)
	}
	return message
}

func (r *resolver) require(ok bool, key, format string, args ...any) {
	if !ok {
		r.errs = append(r.errs, errors.New(r.describe(key, format, args...)))
	}
}

func (r *resolver) warn(key, format string, args ...any) {
	r.Warnings = append(r.Warnings, r.describe(key, format, args...))
}

// isSet reports whether a file has the key.
func (r *resolver) isSet(key string) bool {
	_, set := r.origins[key]
	return set
}

func (r *resolver) name() {
	if r.NodeName == "" {
		var err error
		r.NodeName, err = os.Hostname()
		r.require(err == nil, "name", "must be set, as the host's name cannot be read: %v", err)
	}
}

func (r *resolver) folders() {
	absolute := func(key, dir string) {
		r.require(dir == "" || filepath.IsAbs(dir), key, "must be an absolute path, not %q", dir)
	}
	absolute("data_dir", r.DataDir)
	missing := false
	derive := func(key string, dir *string, name string) {
		absolute(key, *dir)
		if *dir == "" && r.DataDir != "" {
			*dir = filepath.Join(r.DataDir, name)
		}
		missing = missing || *dir == ""
	}
	if r.Server.Enabled {
		derive("server.data_dir", &r.Server.DataDir, "server")
		r.warnOfNomad(r.Server.DataDir, "raft/raft.db")
	}
	if r.Client.Enabled {
		derive("client.state_dir", &r.Client.StateDir, "client")
		r.warnOfNomad(r.Client.StateDir, "state.db")
		derive("client.alloc_dir", &r.Client.AllocDir, "alloc")
	}
	r.require(!missing, "data_dir", "must be set, in a file or with -data-dir, to the folder where the agent keeps its state")
	// A node can do without these.
	if r.Client.Enabled {
		derive("plugin_dir", &r.PluginDir, "plugins")
		derive("client.host_volumes_dir", &r.Client.HostVolumesDir, "host_volumes")
		derive("client.host_volume_plugin_dir", &r.Client.HostVolumePluginDir, "host_volume_plugins")
	}
}

// warnOfNomad is for a user who expects Nomad's jobs and tasks to be there, if the folder has a file that only Nomad writes.
func (r *resolver) warnOfNomad(dir, file string) {
	if _, err := os.Stat(filepath.Join(dir, file)); dir != "" && err == nil {
		r.warn("data_dir", "holds Nomad's state in %s, which Drover does not read; choose another folder, and copy the jobs from a running Nomad with `drover import`", dir)
	}
}

func (r *resolver) leaving() {
	const block = "client.drain_on_shutdown"
	drain, leaves := &r.Client.DrainOnShutdown, r.LeaveOnInterrupt || r.LeaveOnTerminate
	if drain.Enabled = r.isSet(block); drain.Deadline == 0 {
		drain.Deadline = time.Hour
	}
	if drain.Enabled && !leaves {
		r.warn(block, "has no effect unless leave_on_terminate or leave_on_interrupt is true")
	}
	if leaves && !drain.Enabled && !r.Server.Enabled {
		key := "leave_on_interrupt"
		if r.LeaveOnTerminate {
			key = "leave_on_terminate"
		}
		r.warn(key, "has no effect without client { drain_on_shutdown {} }")
	}
}

// rawExec moves the old way to enable raw_exec into the driver's config, which wins if it has a say.
func (r *resolver) rawExec() {
	text, set := r.Client.Options[rawExecOption]
	if !set {
		return
	}
	enabled, err := strconv.ParseBool(strings.TrimSpace(cmp.Or(text, "false")))
	r.require(err == nil, "client.options."+rawExecOption, `must be "true" or "false"`)

	plugin := r.Plugins["raw_exec"]
	var own struct{ Enabled json.RawMessage }
	if json.Unmarshal(plugin.Config, &own) == nil && own.Enabled != nil {
		return
	}
	plugin.Config = mergeJSON(plugin.Config, map[string]any{"enabled": enabled})
	if r.Plugins == nil {
		r.Plugins = map[string]Plugin{}
	}
	r.Plugins["raw_exec"] = plugin
}
