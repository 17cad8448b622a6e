"""A compiled pipeline, read as a backend reads it."""

import graphlib
import json
import sys
from pathlib import Path

import yaml

from support.commands import run

CHECKOUT = Path(__file__).parents[2]


def pipelines(*arguments, **options):
    return run(sys.executable, "-m", "pipelines", *arguments, cwd=CHECKOUT, **options)


class Compiled:
    def __init__(self, file, *options):
        pipelines("compile", "--out", file, *options)
        self.text = file.read_text()
        self.spec, self._platform = yaml.safe_load_all(self.text)
        self.tasks = self.spec["root"]["dag"]["tasks"]
        parameters = self.spec["root"]["inputDefinitions"]["parameters"]
        self.defaults = {name: each["defaultValue"] for name, each in parameters.items()}

    def component(self, task):
        return self.spec["components"][self.tasks[task]["componentRef"]["name"]]

    def container(self, task):
        executors = self.spec["deploymentSpec"]["executors"]
        return executors[self.component(task)["executorLabel"]]["container"]

    def pod(self, task):
        executors = self._platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
        return executors[self.component(task)["executorLabel"]]

    def execute(self, folder, call):
        """Give `call` each task's container command in turn. `folder` takes the artifacts."""
        outputs = {}
        order = {name: task.get("dependentTasks", []) for name, task in self.tasks.items()}
        for name in graphlib.TopologicalSorter(order).static_order():
            given, result = self.tasks[name]["inputs"], folder / name / "result.json"
            made = self.component(name).get("outputDefinitions", {})
            executor_input = {
                "inputs": {
                    "parameterValues": {
                        key: self._parameter(source, outputs)
                        for key, source in given["parameters"].items()
                    },
                    "artifacts": {
                        key: outputs[source["taskOutputArtifact"]["producerTask"]]["artifacts"][
                            source["taskOutputArtifact"]["outputArtifactKey"]
                        ]
                        for key, source in given.get("artifacts", {}).items()
                    },
                },
                "outputs": {
                    "outputFile": str(result),
                    "parameters": {key: {} for key in made.get("parameters", {})},
                    "artifacts": {
                        key: {
                            "artifacts": [
                                {
                                    "name": key,
                                    "type": kind["artifactType"],
                                    "uri": f"{folder}/{name}/{key}",
                                }
                            ]
                        }
                        for key, kind in made.get("artifacts", {}).items()
                    },
                },
            }
            container = self.container(name)
            arguments = [
                json.dumps(executor_input) if a == "{{$}}" else a for a in container["args"]
            ]
            call([*container["command"], *arguments])
            outputs[name] = json.loads(result.read_text())
        return outputs

    def _parameter(self, source, outputs):
        if "componentInputParameter" in source:
            return self.defaults[source["componentInputParameter"]]
        if produced := source.get("taskOutputParameter"):
            return outputs[produced["producerTask"]]["parameterValues"]["Output"]
        return source["runtimeValue"]["constant"]
