export default defineComponent((root, instance) => {
  replaceUploadErrors((status) => instance.data[status] ?? instance.data.other, instance.signal);
  return () => {};
});
