"""The worker thread, which runs the pipeline on image pairs and publishes the results."""

import gc
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from threadpoolctl import threadpool_limits
from vision_msgs.msg import Detection2DArray

from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.core.results import Proposals
from stereo_proposals_ros.messages.builders import BOX_TOPICS, DISPARITY_TOPICS, read_detections
from stereo_proposals_ros.messages.frame_stream import FrameStream, MessagePair
from stereo_proposals_ros.messages.synchronizer import get_stamp_ns
from stereo_proposals_ros.parameters.node import NodeParams
from stereo_proposals_ros.pipeline import Analysis, Proposer
from stereo_proposals_ros.ros.detection_synchronizer import DetectionSynchronizer
from stereo_proposals_ros.ros.diagnostics import DiagnosticsReporter, SlidingWindowStatistics
from stereo_proposals_ros.ros.publishers import OutputPublishers


class LatestItemQueue[Item]:
    """A queue of size 1 in which a new item replaces the old one, so that no backlog builds up."""

    def __init__(self) -> None:
        self.dropped_count = 0
        self.is_closed = False
        self._item: Item | None = None
        self._condition = threading.Condition()

    def put_item(self, item: Item) -> None:
        with self._condition:
            self.dropped_count += self._item is not None
            self._item = item
            self._condition.notify()

    def get_item(self) -> Item | None:
        """Block until there is an item, then remove and return it. Return None after `close`."""
        with self._condition:
            self._condition.wait_for(lambda: self._item is not None or self.is_closed)
            item = self._item
            self._item = None
            return None if self.is_closed else item

    def close(self) -> None:
        with self._condition:
            self.is_closed = True
            self._condition.notify()


class Job(NamedTuple):
    """An image pair and the node's configuration at the time of its arrival."""

    pair: MessagePair
    has_external_detector: bool
    params: NodeParams
    proposer: Proposer


class Worker:
    """Processes the latest job in `job_queue` and publishes its results."""

    def __init__(
        self,
        stream: FrameStream,
        outputs: OutputPublishers,
        diagnostics: DiagnosticsReporter,
        log_info: Callable[[str], object],
    ) -> None:
        self.job_queue: LatestItemQueue[Job] = LatestItemQueue()
        self.detection_synchronizer = DetectionSynchronizer()
        self.published_count = 0
        self.skipped_count = 0
        self.calibration_summary = 'unknown until the first pair'
        self.latency_ms = SlidingWindowStatistics()
        self.computation_ms = SlidingWindowStatistics()
        self._stream = stream
        self._outputs = outputs
        self._diagnostics = diagnostics
        self._log_info = log_info
        self._latest_disparity: np.ndarray | None = None
        self._compiled_methods: set[str] = set()
        self._thread_count = 0

    def start_thread(
        self, params: NodeParams, proposer: Proposer, on_ready: Callable[[], None]
    ) -> None:
        """Start the thread, which compiles the kernels, calls `on_ready` and processes jobs."""

        def run_loop() -> None:
            with self._report_exceptions('cannot compile'):
                self._prepare_runtime(params, proposer)
            if not self.job_queue.is_closed:
                on_ready()
            while job := self.job_queue.get_item():
                with self._report_exceptions('skipped a pair'):
                    self._process_job(job)

        threading.Thread(target=run_loop, name='worker', daemon=True).start()

    def close(self) -> None:
        self.job_queue.close()
        self.detection_synchronizer.close()

    def format_valid_disparity_percent(self) -> str:
        """Return the percentage of valid disparities in the latest frame, or '' without one."""
        if self._latest_disparity is None:
            return ''
        return f'{100 * np.isfinite(self._latest_disparity).mean():.1f}'

    def _prepare_runtime(self, params: NodeParams, proposer: Proposer) -> None:
        """Compile `params.method` on its first use, and apply `params.threads` to libraries."""
        if params.method not in self._compiled_methods:
            self._log_info(
                f'compiling the {params.method} method, which takes up to a minute on the first '
                'start. Later starts load it from a cache'
            )
            proposer.warm_up()
            self._compiled_methods.add(params.method)
            # Otherwise every full garbage collection scans the compiler's objects during a frame.
            gc.freeze()
        if params.threads != self._thread_count:
            cv2.setNumThreads(params.threads)
            threadpool_limits(params.threads)
            self._thread_count = params.threads

    def _process_job(self, job: Job) -> None:
        self._prepare_runtime(job.params, job.proposer)
        start_time = time.monotonic()
        self._stream.decoder.params = job.params
        frame = self._stream.decode_pair(job.pair)
        analysis = job.proposer.process_frame(frame)
        timeout_seconds = job.params.partner_timeout_seconds if job.has_external_detector else None
        callback = partial(self._publish_proposals, job, frame, analysis)
        self.detection_synchronizer.submit_frame(get_stamp_ns(frame), timeout_seconds, callback)
        topics = self._outputs.select_active_topics(DISPARITY_TOPICS)
        maps = job.proposer.compute_disparity_maps(frame, analysis.scene, 'disparity' in topics)
        for topic in topics:
            self._outputs.publish_disparity(topic, frame, maps)
        self.computation_ms.add_sample(1000 * (time.monotonic() - start_time))
        self._stream.decoder.check_stereo_pair(frame)
        if (summary := _describe_calibration(frame, job.params)) != self.calibration_summary:
            self.calibration_summary = summary
            self._log_info(summary)

    def _publish_proposals(
        self, job: Job, frame: Frame, analysis: Analysis, detections: Detection2DArray | None
    ) -> None:
        with self._report_exceptions('skipped a pair'):
            proposals = self._postprocess_frame(analysis, detections)
            for topic in self._outputs.select_active_topics(BOX_TOPICS):
                self._outputs.publish_boxes(topic, frame, proposals)
                if topic == 'proposals':
                    self.published_count += 1
                    self.latency_ms.add_sample((time.monotonic_ns() - job.pair.arrival_ns) / 1e6)
            self._latest_disparity = proposals.disparity

    def _postprocess_frame(
        self, analysis: Analysis, detections: Detection2DArray | None
    ) -> Proposals:
        """Return the proposals, fused with the external `detections` if those are valid."""
        if detections is not None:
            try:
                return analysis.proposals(partner=read_detections(detections))
            except ValueError as error:
                self._diagnostics.report_transient_warning(
                    'invalid_detections', f'ignored the detections on partner_proposals: {error}'
                )
        return analysis.proposals()

    @contextmanager
    def _report_exceptions(self, message_prefix: str) -> Iterator[None]:
        """Report and suppress exceptions, so that one failed frame does not stop the node."""
        try:
            yield
        except Exception as error:
            # Exceptions are expected after `close`, because the publishers are destroyed.
            if not self.job_queue.is_closed:
                self.skipped_count += 1
                cause = error if isinstance(error, ValueError) else traceback.format_exc()
                self._diagnostics.report_transient_warning('skipped', f'{message_prefix}: {cause}')


def _describe_calibration(frame: Frame, params: NodeParams) -> str:
    width, height = frame.size
    camera = frame.camera
    if frame.depth is not None:
        calibration = f'fx {camera.fx:.1f} px' if camera else 'not calibrated'
        return f'{width}x{height} with depth, {calibration}'
    search_range = frame.get_disparity_search_range(params)
    prefix = f'{width}x{height} stereo, {len(search_range)} disparities'
    if not (camera and camera.baseline):
        return f'{prefix}, not calibrated'
    max_disparity = max(search_range[-1] - camera.disparity_offset, 1)
    return (
        f'{prefix}, fx {camera.fx:.1f} px, baseline {camera.baseline:.3f} m, '
        f'nearest range {camera.fx * camera.baseline / max_disparity:.2f} m'
    )
