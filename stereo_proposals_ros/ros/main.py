"""The node's executable. It exits promptly on SIGINT or SIGTERM, even during a computation."""

import os
import signal
import sys
import threading
from collections.abc import Callable

from stereo_proposals_ros.runtime.allocator import configure_allocator

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_SHUTDOWN_TIMEOUT_SECONDS = 1.0


class _ExecutorThread(threading.Thread):
    """Creates and spins the node, so that the main thread can wait for a signal."""

    def __init__(self) -> None:
        super().__init__(name='executor', daemon=True)
        self.exit_code = 0
        self._is_stopping = False
        self._wake_executor: Callable[[], None] | None = None

    def run(self) -> None:
        try:
            self._spin_node()
        except Exception as error:
            self.exit_code = 1
            if isinstance(error, ValueError | ModuleNotFoundError):
                print(f'stereo_proposals_node: {error}', file=sys.stderr)
            else:
                sys.excepthook(type(error), error, error.__traceback__)
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    def stop_node(self) -> None:
        """Wait briefly for the node to leave the ROS graph, so other nodes need no timeout."""
        self._is_stopping = True
        if self._wake_executor:
            self._wake_executor()
            self.join(_SHUTDOWN_TIMEOUT_SECONDS)

    def _spin_node(self) -> None:
        # These imports start threads, which must inherit the signal mask that `main` sets.
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions

        from stereo_proposals_ros.ros.node import StereoProposalsNode

        arguments = list(sys.argv)
        # rclpy.init fails if it cannot create its log file, for example without a home directory.
        if not _ensure_log_directory():
            arguments += ['--ros-args', '--disable-external-lib-logs']
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        node = StereoProposalsNode()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        self._wake_executor = node.create_guard_condition(lambda: None).trigger
        while not self._is_stopping:
            executor.spin_once()
        node.destroy_node()
        rclpy.shutdown()


def _ensure_log_directory() -> bool:
    """Create the ROS log directory if necessary, and return whether it is writable."""
    from rclpy.logging import get_logging_directory

    try:
        log_directory = get_logging_directory()
        os.makedirs(log_directory, exist_ok=True)
    except (OSError, RuntimeError):
        return False
    return os.access(log_directory, os.W_OK)


def main() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    configure_allocator()
    executor_thread = _ExecutorThread()
    executor_thread.start()
    signal.sigwait(_STOP_SIGNALS)
    executor_thread.stop_node()
    sys.stderr.flush()
    # A normal exit would unload libraries that a running computation or compilation still uses.
    os._exit(executor_thread.exit_code)


if __name__ == '__main__':
    main()
