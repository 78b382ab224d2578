// Package rawexec is the raw_exec driver, which runs a command on the host within its limits but with no isolation.
package rawexec

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/drivers/supervisor"
)

// Plugin describes the driver.
func Plugin() driver.Plugin {
	return driver.Plugin{Name: "raw_exec", TaskSchema: taskSchema(), PluginSchema: pluginSchema(), New: newDriver}
}

type pluginConfig struct {
	Enabled        bool     `json:"enabled"`
	DeniedHostUIDs string   `json:"denied_host_uids"`
	DeniedHostGIDs string   `json:"denied_host_gids"`
	DeniedEnvvars  []string `json:"denied_envvars"`
}

func pluginSchema() driver.Schema {
	return driver.Schema{
		"enabled":          {Kind: driver.Bool},
		"denied_host_uids": {Kind: driver.String},
		"denied_host_gids": {Kind: driver.String},
		"denied_envvars":   {Kind: driver.List, Elem: driver.String},
	}
}

type taskConfig struct {
	Command          string            `json:"command"`
	Args             []string          `json:"args"`
	CgroupV1Override map[string]string `json:"cgroup_v1_override"`
	CgroupV2Override string            `json:"cgroup_v2_override"`
	OOMScoreAdj      int               `json:"oom_score_adj"`
	WorkDir          string            `json:"work_dir"`
	DeniedEnvvars    []string          `json:"denied_envvars"`
}

func taskSchema() driver.Schema {
	return driver.Schema{
		"command":            {Kind: driver.String, Required: true},
		"args":               {Kind: driver.List, Elem: driver.String},
		"cgroup_v1_override": {Kind: driver.Map, Elem: driver.String},
		"cgroup_v2_override": {Kind: driver.String},
		"oom_score_adj":      {Kind: driver.Int},
		"work_dir":           {Kind: driver.String},
		"denied_envvars":     {Kind: driver.List, Elem: driver.String},
	}
}

func (c *taskConfig) validate() error {
	if c.OOMScoreAdj < 0 || c.OOMScoreAdj > 1000 {
		return fmt.Errorf("oom_score_adj must be from 0 to 1000, not %d", c.OOMScoreAdj)
	}
	return supervisor.CheckWorkDir(c.WorkDir)
}

const disabled = `raw_exec is disabled; enable it with plugin "raw_exec" { config { enabled = true } }`

type rawExec struct {
	supervisor.Launcher
	config pluginConfig
	denied supervisor.DeniedIDs
}

func newDriver(setup driver.Setup) (driver.Driver, error) {
	config := pluginConfig{Enabled: setup.Dev}
	if err := pluginSchema().Decode(setup.Config, &config); err != nil {
		return nil, err
	}
	denied, err := supervisor.ParseDeniedIDs(config.DeniedHostUIDs, config.DeniedHostGIDs)
	if err != nil {
		return nil, err
	}
	return &rawExec{Launcher: supervisor.NewLauncher(setup), config: config, denied: denied}, nil
}

func (*rawExec) Capabilities() driver.Capabilities {
	return driver.Capabilities{Filesystem: driver.HostFilesystem}
}

func (d *rawExec) Fingerprint(context.Context) driver.Fingerprint {
	switch {
	case !supervisor.Supported:
		return driver.Fingerprint{Description: "raw_exec does not work on " + runtime.GOOS}
	case !d.config.Enabled:
		return driver.Fingerprint{Description: "disabled"}
	}
	return driver.Fingerprint{Detected: true, Healthy: true, Description: "Healthy"}
}

func (d *rawExec) Start(_ context.Context, task *driver.TaskSpec) (driver.Task, error) {
	if !d.config.Enabled {
		return nil, errors.New(disabled)
	}
	var config taskConfig
	if err := taskSchema().Decode(task.Config, &config); err != nil {
		return nil, err
	}
	spec, err := d.processSpec(task, &config)
	if err != nil {
		return nil, err
	}
	if len(config.CgroupV1Override) == 0 && config.CgroupV2Override == "" {
		return d.Launch(task, spec)
	}
	group, err := d.Cgroups.Borrow(config.CgroupV1Override, config.CgroupV2Override)
	if err != nil {
		return nil, err
	}
	return d.LaunchIn(group, task, spec)
}

func (d *rawExec) processSpec(task *driver.TaskSpec, config *taskConfig) (*supervisor.Spec, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	program, err := findProgram(config.Command, task.Dirs)
	if err != nil {
		return nil, err
	}
	spec := supervisor.NewSpec(task)
	spec.Path, spec.Args, spec.OOMScoreAdj = program, append([]string{program}, config.Args...), config.OOMScoreAdj
	if config.WorkDir != "" {
		spec.Dir = config.WorkDir
	}
	if err := supervisor.SetIdentity(spec, task.User, task.Env, slices.Concat(d.config.DeniedEnvvars, config.DeniedEnvvars)); err != nil {
		return nil, err
	}
	return spec, d.denied.Check(spec)
}

// findProgram looks in local/, then in the task's folder, then on the host.
func findProgram(command string, dirs driver.Dirs) (string, error) {
	program, err := supervisor.OwnProgram(dirs, filepath.Join(dirs.Local, command), filepath.Join(dirs.Task, command), command)
	if program != "" || err != nil {
		return program, err
	}
	if program, err = exec.LookPath(command); err != nil {
		return "", fmt.Errorf("command %q is not in the task's folder, nor a program on this node: %w; any arguments belong in args", command, errors.Unwrap(err))
	}
	return filepath.Abs(program)
}
