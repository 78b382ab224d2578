// Package drivers lists the task drivers that are built into Drover, and finds the outside ones.
package drivers

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/drivers/docker"
	"github.com/drover-project/drover/internal/drivers/ecs"
	"github.com/drover-project/drover/internal/drivers/exec"
	"github.com/drover-project/drover/internal/drivers/java"
	"github.com/drover-project/drover/internal/drivers/mock"
	"github.com/drover-project/drover/internal/drivers/nvidia"
	"github.com/drover-project/drover/internal/drivers/qemu"
	"github.com/drover-project/drover/internal/drivers/rawexec"
)

// builtin is the one list of drivers.
var builtin = sync.OnceValue(func() map[string]driver.Plugin {
	plugins := map[string]driver.Plugin{}
	for _, plugin := range []driver.Plugin{
		exec.Plugin(),
		java.Plugin(),
		docker.Plugin(),
		ecs.Plugin(),
		mock.Plugin(),
		qemu.Plugin(),
		rawexec.Plugin(),
	} {
		plugins[plugin.Name] = plugin
	}
	return plugins
})

// BuiltinNames lists Drover's own drivers, in no order.
func BuiltinNames() []string { return slices.Collect(maps.Keys(builtin())) }

// IsBuiltin reports whether a driver is one of Drover's own.
func IsBuiltin(driverName string) bool {
	_, ok := builtin()[driverName]
	return ok
}

// CheckConfig returns every fault in a task's config. A driver that is not built in is not judged.
func CheckConfig(driverName string, configJSON []byte) []error {
	plugin, ok := builtin()[driverName]
	if !ok {
		return nil
	}
	return plugin.TaskSchema.Check(configJSON)
}

// CheckPlugins judges an agent's plugin blocks, given as the JSON of each one's config by its name.
func CheckPlugins(configs map[string][]byte) (warnings []string, err error) {
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		plugin, ok := builtin()[name]
		switch name {
		case nvidia.PluginName:
			plugin, ok = driver.Plugin{PluginSchema: nvidia.Schema()}, true
		case ecs.FormerName:
			plugin, ok = ecs.Plugin(), true
			if _, twice := configs[plugin.Name]; twice {
				faults = append(faults, fmt.Errorf("plugins %q and %q are one driver: keep one block", name, plugin.Name))
			}
		}
		if !ok {
			known := strings.Join(slices.Sorted(maps.Keys(builtin())), ", ")
			warnings = append(warnings, fmt.Sprintf("plugin %q has no effect: no built-in driver and no program in plugin_dir has that name; the built-in ones are %s", name, known))
			continue
		}
		for _, fault := range plugin.PluginSchema.Check(configs[name]) {
			faults = append(faults, fmt.Errorf("plugin %q: %w", name, fault))
		}
	}
	return warnings, errors.Join(faults...)
}

// New builds every driver from the agent's plugin blocks and what their setups have in common, and logs CheckPlugins' warnings.
func New(configs map[string][]byte, common driver.Setup) (map[string]driver.Driver, error) {
	warnings, err := CheckPlugins(configs)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		common.Logger.Warn(warning)
	}
	built := map[string]driver.Driver{}
	for name, plugin := range builtin() {
		setup := common
		setup.Config, setup.Logger = configs[name], common.Logger.With("driver", name)
		if former, ok := configs[ecs.FormerName]; ok && name == "ecs" {
			setup.Config = former
		}
		built[name], err = plugin.New(setup)
		if err != nil {
			return nil, fmt.Errorf("plugin %q: %w", name, err)
		}
	}
	return built, nil
}
