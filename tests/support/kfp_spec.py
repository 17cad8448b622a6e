"""A compiled pipeline, read as a backend reads it."""

import graphlib
import json
import sys
from pathlib import Path

import yaml

from support.commands import call, run

CHECKOUT = Path(__file__).parents[2]


def pipelines(*arguments, **options):
    return run(sys.executable, "-m", "pipelines", *arguments, cwd=CHECKOUT, **options)


def call_pipelines(*arguments, status=0):
    """`keima cluster`, in this process."""
    return call("cluster", *arguments, status=status)


class Compiled:
    def __init__(self, file, *options):
        call_pipelines("compile", "--out", file, *options)
        self.text = file.read_text()
        self.spec, self._platform = yaml.load_all(self.text, yaml.CSafeLoader)
        self.tasks = {}
        """With those inside the exit handler, the condition and the loops."""
        self.loops = {}
        """The one task of each, by the loop's name."""
        self._add_tasks(self.spec["root"])
        parameters = self.spec["root"]["inputDefinitions"]["parameters"]
        self.defaults = {name: each["defaultValue"] for name, each in parameters.items()}

    def _add_tasks(self, component):
        for name, task in component["dag"]["tasks"].items():
            self.tasks[name] = task
            if "dag" in (inner := self.component(name)):
                self._add_tasks(inner)
                if "parameterIterator" in task:
                    (self.loops[name],) = inner["dag"]["tasks"]

    def component(self, task):
        return self.spec["components"][self.tasks[task]["componentRef"]["name"]]

    def container(self, task):
        executors = self.spec["deploymentSpec"]["executors"]
        return executors[self.component(task)["executorLabel"]]["container"]

    def pod(self, task):
        executors = self._platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
        return executors[self.component(task)["executorLabel"]]

    def pod_tasks(self):
        return [name for name in self.tasks if "dag" not in self.component(name)]

    def stage_of(self, task):
        """The stage that it prepares, works on or finishes, or else its own name."""
        return next(e["value"] for e in self.container(task)["env"] if e["name"] == "KEIMA_TASK")

    def pod_spec(self, task):
        """As the backend's driver makes it."""
        pod, container = self.pod(task), self.container(task)
        given, limits = container["resources"], {}
        if gpus := given.get("accelerator"):
            limits[gpus["resourceType"]] = gpus["resourceCount"]
        resources = {
            "requests": {
                "cpu": given["resourceCpuRequest"],
                "memory": given["resourceMemoryRequest"],
            },
            "limits": limits | {"memory": given["resourceMemoryLimit"]},
        }
        image = self.defaults["gpu_image" if "gpu_image" in container["image"] else "image"]
        return {
            "serviceAccountName": "keima",
            "containers": [{"name": "main", "image": image, "resources": resources}],
            "nodeSelector": pod.get("nodeSelector", {}).get("labels"),
            "tolerations": pod.get("tolerations"),
            "imagePullSecrets": [{"name": s["secretName"]} for s in pod.get("imagePullSecret", [])],
        }

    def execute(self, folder, start):
        """Give `start` each task's container command in turn. `folder` takes the artifacts."""
        outputs = {}

        def run_graph(component, around):
            tasks = component["dag"]["tasks"]
            order = {name: task.get("dependentTasks", []) for name, task in tasks.items()}
            for name in graphlib.TopologicalSorter(order).static_order():
                values = self._parameters(name, around, outputs)
                if loop := tasks[name].get("parameterIterator"):
                    for item in values[loop["items"]["inputParameter"]]:
                        run_graph(self.component(name), values | {loop["itemInput"]: item})
                elif "dag" in self.component(name):
                    run_graph(self.component(name), values)
                elif name != "close":  # it needs Kubernetes
                    outputs[name] = self._execute(name, values, outputs, folder / name, start)

        run_graph(self.spec["root"], self.defaults)
        return outputs

    def _execute(self, name, values, outputs, folder, start):
        made, result = self.component(name).get("outputDefinitions", {}), folder / "result.json"
        sources = self.tasks[name]["inputs"].get("artifacts", {})
        sources = {key: source["taskOutputArtifact"] for key, source in sources.items()}
        executor_input = {
            "inputs": {
                "parameterValues": values,
                "artifacts": {
                    key: outputs[source["producerTask"]]["artifacts"][source["outputArtifactKey"]]
                    for key, source in sources.items()
                },
            },
            "outputs": {
                "outputFile": str(result),
                "parameters": {key: {} for key in made.get("parameters", {})},
                "artifacts": {
                    key: {
                        "artifacts": [
                            {"name": key, "type": kind["artifactType"], "uri": f"{folder}/{key}"}
                        ]
                    }
                    for key, kind in made.get("artifacts", {}).items()
                },
            },
        }
        container = self.container(name)
        arguments = [json.dumps(executor_input) if a == "{{$}}" else a for a in container["args"]]
        start([*container["command"], *arguments])
        return json.loads(result.read_text())

    def _parameters(self, task, around, outputs):
        def value(source):
            if "componentInputParameter" in source:
                return around[source["componentInputParameter"]]
            if produced := source.get("taskOutputParameter"):
                return outputs[produced["producerTask"]]["parameterValues"]["Output"]
            return source["runtimeValue"]["constant"]

        return {key: value(s) for key, s in self.tasks[task]["inputs"]["parameters"].items()}
