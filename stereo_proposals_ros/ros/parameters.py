"""Expose the fields of `NodeParams` as ROS parameters."""

from collections.abc import Callable
from dataclasses import replace

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from stereo_proposals_ros.parameters.node import NodeParams
from stereo_proposals_ros.parameters.schema import ParameterSpec


def declare_parameters(node: Node, apply_params: Callable[[NodeParams], None]) -> None:
    """Declare the parameters, and call `apply_params` with their initial and changed values.

    `apply_params` rejects the values by raising a ValueError.
    """
    initial_values = {}
    for spec in NodeParams.get_specs():
        descriptor = _create_descriptor(spec)
        try:
            parameter: Parameter = node.declare_parameter(spec.name, spec.default, descriptor)
        except ParameterException as error:
            raise ValueError(str(error)) from None
        initial_values[spec.name] = parameter.value
    params = NodeParams(**initial_values)
    apply_params(params)

    def on_set_parameters(parameters: list[Parameter]) -> SetParametersResult:
        nonlocal params
        changes = {
            parameter.name: parameter.value
            for parameter in parameters
            if parameter.name in initial_values
        }
        if changes:
            try:
                new_params = replace(params, **changes)
                apply_params(new_params)
            except ValueError as error:
                return SetParametersResult(successful=False, reason=str(error))
            params = new_params
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set_parameters)


def _create_descriptor(spec: ParameterSpec) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=spec.description + (f' Unit: {spec.unit}.' if spec.unit else ''),
        additional_constraints=f'one of {", ".join(spec.choices)}' if spec.choices else '',
        # This accepts `max_range:=5` as 5.0. NodeParams still rejects non-numeric values.
        dynamic_typing=spec.value_type is float,
    )
    if spec.minimum is not None and spec.maximum is not None:
        limits = {
            'from_value': spec.value_type(spec.minimum),
            'to_value': spec.value_type(spec.maximum),
        }
        if spec.value_type is float:
            descriptor.floating_point_range = [FloatingPointRange(**limits)]
        else:
            descriptor.integer_range = [IntegerRange(**limits)]
    return descriptor
